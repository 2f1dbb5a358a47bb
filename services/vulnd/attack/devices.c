#include "services/vulnd/attack/devices.h"

#include <math.h>

#include "common/io/cell.h"
#include "common/io/table.h"
#include "common/sdk/member/file.h"
#include "services/vulnd/data/list.h"
#include "services/vulnd/data/names.h"

enum { LARGEST_FILE = 64 << 20, MOST_ITEMS = 64 };

typedef enum { FIELD_NAME, FIELD_TITLE, FIELD_LIST, FIELD_NUMBER, FIELD_WEAKNESSES } field_kind;

/* A column is known by any of these keys, and its features are named after the first. */
static const struct {
    field_kind kind;
    const char *keys[5];
} fields[] = {
    {FIELD_NAME, {"vulnid", "cve", "id", "name"}},
    {FIELD_TITLE, {"brand", "vendor", "manufacturer"}},
    {FIELD_TITLE, {"type", "prodtype", "producttype"}},
    {FIELD_LIST, {"category"}},
    {FIELD_NUMBER, {"price"}},
    {FIELD_NUMBER, {"years", "ydif", "yeardifference"}},
    {FIELD_LIST, {"protocols", "protocol"}},
    {FIELD_LIST, {"storage", "datastorage"}},
    {FIELD_LIST, {"personal", "personalinfo", "personalinformation"}},
    {FIELD_LIST, {"communication", "commcap", "communicationcapability"}},
    {FIELD_LIST, {"encryption", "authencryption", "authorisationencryption"}},
    {FIELD_WEAKNESSES, {"cwe", "cwes", "cweid", "weaknesses"}},
    {FIELD_WEAKNESSES, {"cweid1", "cwe1", "weaknessid1"}},
    {FIELD_WEAKNESSES, {"cweid2", "cwe2", "weaknessid2"}},
};

enum { FIELDS = G_N_ELEMENTS(fields) };

static void feature_clear(void *feature)
{
    g_free(((device_feature *)feature)->name);
}

device_row *device_row_new(void)
{
    device_row *row = g_new(device_row, 1);
    *row = (device_row){.title = g_strdup(""),
                        .features = g_array_new(FALSE, FALSE, sizeof(device_feature)),
                        .pillars = g_array_new(FALSE, FALSE, sizeof(unsigned))};
    g_array_set_clear_func(row->features, feature_clear);
    return row;
}

void device_row_free(device_row *row)
{
    g_array_unref(row->pillars);
    g_array_unref(row->features);
    g_free(row->identity);
    g_free(row->title);
    g_free(row);
}

static void add_feature(device_row *row, char *name, double value)
{
    g_array_append_vals(row->features, &(device_feature){name, (float)value}, 1);
}

static void add_pillar(device_row *row, unsigned pillar)
{
    for (guint index = 0; index < row->pillars->len; index++)
        if (g_array_index(row->pillars, unsigned, index) == pillar)
            return;
    g_array_append_val(row->pillars, pillar);
    add_feature(row, g_strdup_printf(DEVICE_WEAKNESS_PREFIX "%u", pillar), 1);
}

bool device_row_add_weaknesses(device_row *row, const char *list, const catalogue *weaknesses,
                               ferrule_error *error)
{
    if (!list_has_cwes(list) && strpbrk(list, "0123456789"))
        return error_set(error, FERRULE_INVALID, "\"%.40s\" is no weakness; write one as CWE-79",
                         list);
    cwe_reader ids = list_read_cwes(list);
    for (unsigned id; list_next_cwe(&ids, &id);) {
        unsigned lineage[CATALOGUE_MAX_LINEAGE] = {id};
        if (!attack_is_pillar(id) && !catalogue_get(weaknesses, id))
            return error_set(error, FERRULE_INVALID,
                             "CWE-%u is in no catalogue here; give --cwe cwec_latest.xml.zip, or "
                             "run: ferrule data sync",
                             id);
        size_t count = attack_is_pillar(id) ? 1 : catalogue_lineage(weaknesses, id, lineage);
        for (size_t index = 0; index < count; index++)
            if (attack_is_pillar(lineage[index]))
                add_pillar(row, lineage[index]);
    }
    return true;
}

attack_set device_row_lookup(const device_row *row)
{
    attack_set classes = 0;
    for (guint index = 0; index < row->pillars->len; index++)
        classes |= attack_lookup(g_array_index(row->pillars, unsigned, index));
    return classes;
}

typedef struct {
    table *input;
    const char *name;
    const catalogue *weaknesses;
    int columns[FIELDS], label_columns[ATTACK_CLASSES]; /* -1 where there is none */
} reader;

static int find_column(const table *input, const char *const *keys)
{
    for (size_t column = 0; column < table_width(input); column++) {
        g_autofree char *key = name_key(table_name(input, column));
        if (g_strv_contains(keys, key))
            return (int)column;
    }
    return -1;
}

static bool find_columns(reader *source, bool labelled, ferrule_error *error)
{
    bool any = false;
    for (size_t field = 0; field < FIELDS; field++) {
        source->columns[field] = find_column(source->input, fields[field].keys);
        any |= source->columns[field] >= 0 && fields[field].kind != FIELD_NAME;
    }
    if (!any)
        return error_set(error, FERRULE_INVALID,
                         "%s has no column of weaknesses or of a device's features; give UTF-8 "
                         "text with a header such as: brand,type,cwe",
                         source->name);
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++) {
        g_autofree char *key = name_key(attack_class_name(kind));
        source->label_columns[kind] =
            labelled ? find_column(source->input, (const char *[]){key, NULL}) : -1;
        if (labelled && source->label_columns[kind] < 0)
            return error_set(error, FERRULE_INVALID,
                             "%s has no column \"%s\"; give one of 0 and 1 for each attack class",
                             source->name, attack_class_name(kind));
    }
    return true;
}

static void add_items(device_row *row, const char *field, const char *text)
{
    g_auto(GStrv) items = g_strsplit_set(text, ",;", MOST_ITEMS);
    for (char **item = items; *item; item++) {
        g_autofree char *key = name_key(*item);
        if (*key)
            add_feature(row, g_strconcat(field, "=", key, NULL), 1);
    }
}

static void extend_title(device_row *row, const char *text)
{
    g_autofree char *before = row->title;
    row->title = g_strconcat(before, *before && *text ? " " : "", text, NULL);
}

static bool read_field(const reader *source, size_t field, device_row *row, ferrule_error *error)
{
    size_t column = (size_t)source->columns[field];
    const char *text = table_text(source->input, column), *name = fields[field].keys[0];
    field_kind kind = fields[field].kind;
    double number = NAN;
    if (kind == FIELD_NAME || kind == FIELD_TITLE)
        extend_title(row, text);
    if (kind == FIELD_TITLE || kind == FIELD_LIST)
        add_items(row, name, text);
    if (kind == FIELD_NUMBER && !table_number(source->input, column, &number, error))
        return false;
    if (fabs(number) <= FLT_MAX)
        add_feature(row, g_strdup(name), number);
    return kind != FIELD_WEAKNESSES ||
           device_row_add_weaknesses(row, text, source->weaknesses, error) ||
           error_set(error, FERRULE_INVALID, "%s, line %zu: %s", source->name, row->line,
                     error->message);
}

static bool read_label(const reader *source, attack_class kind, device_row *row,
                       ferrule_error *error)
{
    const char *text = table_text(source->input, (size_t)source->label_columns[kind]);
    double value;
    bool read = cell_switch(text, &value) || cell_number(text, '.', &value) ||
                cell_number(text, ',', &value);
    if (!read || (value != 0 && value != 1))
        return error_set(error, FERRULE_INVALID, "%s, line %zu: %s must be 0 or 1", source->name,
                         row->line, attack_class_name(kind));
    row->labels |= (unsigned)value << kind;
    return true;
}

/* The years since its release belong to the vulnerability, not to the device. */
static char *identity_of(const device_row *row)
{
    GString *identity = g_string_new(NULL);
    for (guint index = 0; index < row->features->len; index++) {
        const device_feature *feature = &g_array_index(row->features, device_feature, index);
        if (!g_str_has_prefix(feature->name, DEVICE_WEAKNESS_PREFIX) &&
            strcmp(feature->name, "years") != 0)
            g_string_append_printf(identity, "%s %g;", feature->name, feature->value);
    }
    return g_string_free(identity, FALSE);
}

static device_row *read_row(const reader *source, ferrule_error *error)
{
    g_autoptr(device_row) row = device_row_new();
    row->line = table_line(source->input);
    for (size_t field = 0; field < FIELDS; field++)
        if (source->columns[field] >= 0 && !read_field(source, field, row, error))
            return NULL;
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++)
        if (source->label_columns[kind] >= 0 && !read_label(source, kind, row, error))
            return NULL;
    row->identity = identity_of(row);
    return g_steal_pointer(&row);
}

/* Names count only by their letters and digits, so a stray byte in one does no harm. */
GPtrArray *devices_parse(bytes content, const char *name, bool labelled,
                         const catalogue *weaknesses, ferrule_error *error)
{
    if (content.size && memchr(content.data, '\0', content.size)) {
        error_format(error, FERRULE_INVALID, "%s is UTF-16, or not text; save it as UTF-8", name);
        return NULL;
    }
    g_autofree char *text = g_utf8_make_valid(content.size ? (const char *)content.data : "\n",
                                              (gssize)MAX(content.size, 1));
    g_autoptr(table) input = table_open_stream(fmemopen(text, strlen(text), "r"), name, error);
    reader source = {.input = input, .name = name, .weaknesses = weaknesses};
    if (!input || !find_columns(&source, labelled, error))
        return NULL;
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_row_free);
    for (table_step step; (step = table_next(input, error)) != TABLE_END;) {
        device_row *row = step == TABLE_ROW ? read_row(&source, error) : NULL;
        if (!row)
            return NULL;
        g_ptr_array_add(devices, row);
    }
    if (devices->len > 0)
        return g_steal_pointer(&devices);
    error_format(error, FERRULE_INVALID, "%s has no rows; give one for each device", name);
    return NULL;
}

GPtrArray *devices_read(const char *path, bool labelled, const catalogue *weaknesses,
                        ferrule_error *error)
{
    const char *source = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    g_autoptr(secret_bytes) content = file_read(source, LARGEST_FILE, error);
    return content ? devices_parse(bytes_of_array(content), source, labelled, weaknesses, error)
                   : NULL;
}
