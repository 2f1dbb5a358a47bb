#include "services/vulnd/data/sources.h"

#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/data/store.h"

grid *sources_grid(const json_t *sources)
{
    grid *cells = grid_new("source|entries|as of|age in days|imported");
    size_t index;
    const json_t *source;
    json_array_foreach (sources, index, source) {
        bool dated = *json_text(source, "as_of");
        grid_add(cells, "%s", json_text(source, "source"));
        grid_add(cells, "%d", json_whole(source, "entries"));
        grid_add(cells, "%s", dated ? json_text(source, "as_of") : "undated");
        if (dated)
            grid_add(cells, "%d", json_whole(source, "age_days"));
        else
            grid_add(cells, "-");
        grid_add(cells, "%s", json_text(source, "imported"));
    }
    return cells;
}

bool sources_print(const command_line *line, const char *folder, ferrule_error *error)
{
    g_autoptr(store) data = store_open(folder, error);
    if (!data)
        return false;
    g_autoptr(json_t) sources = store_sources(data);
    if (!store_check(data, error))
        return false;
    g_autoptr(grid) cells = sources_grid(sources);
    if (line->json)
        command_print_json(json_pack("{sO}", "sources", sources));
    else
        grid_print(cells, stdout);
    return true;
}
