#include "common/runtime/config_export.h"

#include "common/runtime/times.h"

static json_t *export_text(const char *text, json_t *paths)
{
    json_t *value = json_string(text);
    if (paths && value)
        json_array_append(paths, value);
    return value;
}

static json_t *export_texts(char *const *texts, json_t *paths)
{
    json_t *list = json_array();
    for (; *texts; texts++)
        json_array_append_new(list, export_text(*texts, paths));
    return list;
}

static json_t *export_list(const config_field *fields, const GPtrArray *items, json_t *paths)
{
    json_t *list = json_array();
    for (guint i = 0; i < items->len; i++)
        json_array_append_new(list, config_export(fields, items->pdata[i], paths));
    return list;
}

static json_t *export_count(const config_field *field, uint32_t count)
{
    if (!count && !field->fallback && !field->required)
        return NULL;
    if (field->type == CONFIG_CHOICE)
        return json_string(field->choices[count - 1]);
    return json_sprintf(field->type == CONFIG_NUMBER ? "%u" : "%us", count);
}

/* NULL for what was not given. */
static json_t *export_field(const config_field *field, const void *value, json_t *paths)
{
    switch (field->type) {
    case CONFIG_TEXT:
    case CONFIG_PATH:
        return export_text(*(char *const *)value, field->type == CONFIG_PATH ? paths : NULL);
    case CONFIG_TEXTS:
    case CONFIG_PATHS:
        return export_texts(*(char **const *)value, field->type == CONFIG_PATHS ? paths : NULL);
    case CONFIG_TIME:
        return *(const int64_t *)value ? json_string(times_format(*(const int64_t *)value).text)
                                       : NULL;
    case CONFIG_FLAG:
        return json_boolean(*(const bool *)value);
    case CONFIG_SECTION:
        return config_export(field->fields, value, paths);
    case CONFIG_LIST:
        return export_list(field->fields, *(GPtrArray *const *)value, paths);
    default:
        return export_count(field, *(const uint32_t *)value);
    }
}

json_t *config_export(const config_field *fields, const void *settings, json_t *paths)
{
    json_t *object = json_object();
    for (const config_field *field = fields; field->key; field++) {
        json_t *value = export_field(field, (const char *)settings + field->offset, paths);
        if (value)
            json_object_set_new(object, field->key, value);
    }
    return object;
}
