#include "services/malxd/features/schema.h"

#include <float.h>

#include "services/malxd/features/ember.h"

static const feature_domain unbounded = {-FLT_MAX, FLT_MAX, false, FEATURE_FREE};

static guint hash_in_any_case(gconstpointer name)
{
    guint hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (guchar)g_ascii_tolower(*letter);
    return hash;
}

static gboolean equal_in_any_case(gconstpointer one, gconstpointer other)
{
    return g_ascii_strcasecmp(one, other) == 0;
}

static schema *schema_new(schema_family family, size_t room)
{
    schema *columns = g_new(schema, 1);
    *columns = (schema){.family = family,
                        .features = g_new0(schema_feature, room),
                        .positions = g_hash_table_new(hash_in_any_case, equal_in_any_case),
                        .texts = g_string_chunk_new(4096)};
    return columns;
}

void schema_free(schema *columns)
{
    if (!columns)
        return;
    g_hash_table_unref(columns->positions);
    g_string_chunk_free(columns->texts);
    g_free(columns->features);
    g_free(columns);
}

void schema_add(schema *columns, const char *name, const char *words, feature_domain domain)
{
    char *kept = g_string_chunk_insert(columns->texts, name);
    columns->features[columns->count++] =
        (schema_feature){kept, g_string_chunk_insert(columns->texts, words), domain};
    g_hash_table_insert(columns->positions, kept, GSIZE_TO_POINTER(columns->count));
}

static void copy_feature(schema *columns, const schema_feature *original)
{
    schema_add(columns, original->name, original->words, original->domain);
}

int schema_find(const schema *columns, const char *name)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(columns->positions, name)) - 1;
}

schema *schema_new_ember(schema_family family)
{
    schema *columns = schema_new(family, EMBER_WIDTH);
    (family == SCHEMA_EMBER3 ? catalogue_ember3 : catalogue_ember2)(columns);
    return columns;
}

schema *schema_new_named(const char *const *names)
{
    size_t count = g_strv_length((char **)names), known = 0;
    g_autoptr(schema) ember = schema_new_ember(
        count && g_str_has_prefix(names[0], "v2.") ? SCHEMA_EMBER2 : SCHEMA_EMBER3);
    while (known < count && schema_find(ember, names[known]) >= 0)
        known++;
    schema *columns = schema_new(known == count ? ember->family : SCHEMA_OTHER, count);
    for (; *names; names++) {
        int position = schema_find(ember, *names);
        if (position >= 0)
            copy_feature(columns, &ember->features[position]);
        else
            schema_add(columns, *names, *names, unbounded);
    }
    return columns;
}

schema *schema_new_unnamed(size_t count)
{
    if (count == EMBER_WIDTH || count == EMBER2_WIDTH)
        return schema_new_ember(count == EMBER_WIDTH ? SCHEMA_EMBER3 : SCHEMA_EMBER2);
    g_autoptr(schema) later = count == EMBER2_DIRECTORIES ? schema_new_ember(SCHEMA_EMBER2) : NULL;
    schema *columns = schema_new(later ? SCHEMA_EMBER2 : SCHEMA_OTHER, count);
    for (size_t index = 0; index < count; index++) {
        char name[24];
        g_snprintf(name, sizeof name, "f%zu", index);
        if (later) /* version 1 is the start of version 2 */
            copy_feature(columns, &later->features[index]);
        else
            schema_add(columns, name, name, unbounded);
    }
    return columns;
}

static bool mark_matches(const schema *columns, const char *pattern, bool *marks)
{
    static const char *const report[] = {"general", "header", "strings", "directories"};
    bool found = false;
    if (columns->family != SCHEMA_OTHER && strcmp(pattern, "report") == 0) {
        for (size_t group = 0; group < G_N_ELEMENTS(report); group++)
            found |= mark_matches(columns, report[group], marks);
        return found;
    }
    g_autofree char *members = g_strconcat(pattern, ".*", NULL);
    g_autoptr(GPatternSpec) itself = g_pattern_spec_new(pattern);
    g_autoptr(GPatternSpec) group = g_pattern_spec_new(members);
    for (size_t index = 0; index < columns->count; index++) {
        const char *name = columns->features[index].name;
        if (columns->family == SCHEMA_EMBER2 && !g_str_has_prefix(pattern, "v2."))
            name += strlen("v2.");
        if (g_pattern_spec_match_string(itself, name) || g_pattern_spec_match_string(group, name))
            found = marks[index] = true;
    }
    return found;
}

bool schema_mark(const schema *columns, const char *const *patterns, bool *marks,
                 ferrule_error *error)
{
    for (; patterns && *patterns; patterns++) {
        g_auto(GStrv) parts = g_strsplit(*patterns, ",", -1);
        for (char **part = parts; *part; part++)
            if (!mark_matches(columns, g_strstrip(*part), marks))
                return error_set(error, FERRULE_INVALID,
                                 "no feature matches \"%s\"; `ferrule malware features --list` "
                                 "names them, and with --model, a model's",
                                 *part);
    }
    return true;
}

schema *schema_select(const schema *all, const char *const *patterns, ferrule_error *error)
{
    g_autofree bool *marks = g_new0(bool, all->count);
    if (!schema_mark(all, patterns, marks, error))
        return NULL;
    schema *chosen = schema_new(all->family, all->count);
    for (size_t index = 0; index < all->count; index++)
        if (marks[index] || !patterns)
            copy_feature(chosen, &all->features[index]);
    return chosen;
}

char *schema_describe(const schema *columns)
{
    if (columns->family == SCHEMA_OTHER)
        return g_strdup_printf("%zu other features, such as %s", columns->count,
                               columns->count ? columns->features[0].name : "none");
    int version = columns->family == SCHEMA_EMBER3       ? 3
                  : columns->count == EMBER2_DIRECTORIES ? 1
                                                         : 2;
    return g_strdup_printf("EMBER v%d (%zu features)", version, columns->count);
}

static bool is_unnamed(const schema *columns)
{
    return schema_find(columns, "f0") >= 0;
}

size_t *schema_locate(const schema *model, const schema *source, const char *source_name,
                      ferrule_error *error)
{
    g_autofree size_t *positions = g_new(size_t, model->count);
    bool by_position = model->count == source->count && is_unnamed(model) != is_unnamed(source);
    for (size_t index = 0; index < model->count; index++) {
        int found = by_position ? (int)index : schema_find(source, model->features[index].name);
        if (found < 0) {
            g_autofree char *wanted = schema_describe(model), *given = schema_describe(source);
            error_format(error, FERRULE_INVALID,
                         "the model was made for %s, but %s gives %s, without %s; use a model made "
                         "for those features",
                         wanted, source_name, given, model->features[index].name);
            return NULL;
        }
        positions[index] = (size_t)found;
    }
    return g_steal_pointer(&positions);
}
