#include "common/runtime/config.h"

#include <yaml.h>

#include "common/runtime/times.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/file.h"
#include "common/sdk/member/identity.h"

enum { MAX_FILE_BYTES = 16 << 20, MAX_DEPTH = 16, MAX_ANCHORS = 256, MAX_VALUES = 2000000 };

/* The command's prefix is shared with variables that are not keys. One of those is the caller's own
 * password at a broker, which must not become the one that new members are told. */
#define SHARED_PREFIX "FERRULE"
#define OWN_PASSWORD "FERRULE_BROKER_PASSWORD"

/* Aliases can make a small file stand for a vast one, so reading has an allowance, in bytes. */
enum {
    VALUE_COST = 16,
    BASE_ALLOWANCE = 1 << 18,
    ALLOWANCE_PER_BYTE = 64,
    MAX_ALLOWANCE = 64 << 20
};

typedef struct {
    config_source source;
    bytes text;
    yaml_document_t document;
    size_t allowance;
    GHashTable *overrides; /* the names of the variables that were read */
    ferrule_error *error;
} reading;

/* A key in the file. `node` is NULL if it is absent; `line` is then its parent's. */
typedef struct {
    const char *path;
    yaml_node_t *node;
    size_t line;
    bool is_blank; /* the key is there with nothing after it, or only a comment */
} place;

const char *config_check_name(const char *value)
{
    return identity_name_is_valid(value) ? NULL
                                         : "a name of up to 64 letters, digits, '-', '_' and '.'";
}

const char *config_check_filter(const char *value)
{
    return topic_filter_is_valid(value) ? NULL : "an MQTT topic filter, such as \"line1/#\"";
}

static char *locate(const reading *reader, place at)
{
    const char *origin = reader->source.origin ? reader->source.origin : "configuration";
    return g_strdup_printf("%s:%zu: %s", origin, at.line, *at.path ? at.path : "the file");
}

static bool expected(const reading *reader, place at, const char *what)
{
    g_autofree char *where = locate(reader, at);
    return error_set(reader->error, FERRULE_INVALID, "%s must be %s", where, what);
}

static place place_of(const char *path, yaml_node_t *node, size_t parent_line)
{
    bool empty = node && node->type == YAML_SCALAR_NODE &&
                 node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                 g_strv_contains((const char *[]){"", "~", "null", NULL},
                                 (const char *)node->data.scalar.value);
    return (place){path, empty ? NULL : node, node ? node->start_mark.line + 1 : parent_line,
                   empty && !node->data.scalar.length};
}

/* NULL unless it is a scalar without a NUL in it. */
static const char *text_of(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    return strlen(text) == node->data.scalar.length ? text : NULL;
}

static char *variable_for(const reading *reader, const char *path)
{
    if (!reader->source.environment_prefix)
        return NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "%s_%s", reader->source.environment_prefix, path);
    g_string_replace(name, "]", "", 0);
    return g_strdelimit(g_ascii_strup(name->str, -1), ".[", '_');
}

bool config_read_choice(const char *const *choices, const char *where, const char *text,
                        uint32_t *position, ferrule_error *error)
{
    for (*position = 1; choices[*position - 1]; ++*position)
        if (g_ascii_strcasecmp(text, choices[*position - 1]) == 0)
            return true;
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    return error_set(error, FERRULE_INVALID, "%s is \"%.40s\"; write one of: %s", where, text, all);
}

static bool read_flag(const char *where, const char *text, bool *flag, ferrule_error *error)
{
    uint32_t position;
    if (!config_read_choice((const char *[]){"true", "false", "yes", "no", "on", "off", NULL},
                            where, text, &position, error))
        return false;
    *flag = position % 2;
    return true;
}

static bool read_number(const config_field *field, const char *where, const char *text,
                        uint32_t *number, ferrule_error *error)
{
    guint64 value;
    if (!g_ascii_string_to_unsigned(text, 10, field->least, field->most, &value, NULL))
        return error_set(error, FERRULE_INVALID,
                         "%s is \"%.40s\"; write a whole number from %u to %u", where, text,
                         field->least, field->most);
    *number = (uint32_t)value;
    return true;
}

static bool read_scalar(const reading *reader, const config_field *field, const char *where,
                        const char *text, void *target)
{
    const char *wanted = field->check ? field->check(text) : NULL;
    if (wanted)
        return error_set(reader->error, FERRULE_INVALID, "%s is \"%.80s\"; write %s", where, text,
                         wanted);
    switch (field->type) {
    case CONFIG_NUMBER:
        return read_number(field, where, text, target, reader->error);
    case CONFIG_DURATION:
        return times_parse_duration(where, text, target, reader->error);
    case CONFIG_LENGTH:
        return times_parse_length(where, text, target, reader->error);
    case CONFIG_TIME:
        return times_parse(where, text, target, reader->error);
    case CONFIG_FLAG:
        return read_flag(where, text, target, reader->error);
    case CONFIG_CHOICE:
        return config_read_choice(field->choices, where, text, target, reader->error);
    case CONFIG_PATHS:
    case CONFIG_PATH: {
        g_autofree char *file =
            g_canonicalize_filename(reader->source.origin ? reader->source.origin : "file", NULL);
        g_autofree char *folder = g_path_get_dirname(file);
        *(char **)target = g_canonicalize_filename(text, folder);
        return true;
    }
    default:
        *(char **)target = g_strdup(text);
        return true;
    }
}

static bool missing(const reading *reader, place at)
{
    g_autofree char *where = locate(reader, at), *variable = variable_for(reader, at.path);
    return error_set(reader->error, FERRULE_INVALID, "%s is missing; add it%s%s", where,
                     variable ? ", or set " : "", variable ? variable : "");
}

static bool spend(reading *reader, place at)
{
    bool scalar = at.node && at.node->type == YAML_SCALAR_NODE;
    size_t cost = VALUE_COST + (scalar ? at.node->data.scalar.length : 0);
    if (cost > reader->allowance)
        return expected(reader, at,
                        "in a file that stands for fewer values; use fewer aliases, or split it");
    reader->allowance -= cost;
    return true;
}

static const char *take_override(reading *reader, const char *variable)
{
    const char *value = variable && strcmp(variable, OWN_PASSWORD) != 0 ? g_getenv(variable) : NULL;
    if (value)
        g_hash_table_add(reader->overrides, g_strdup(variable));
    return value;
}

/* With no file, a path is taken from the working folder. */
static bool read_override(const reading *reader, const config_field *field, const char *variable,
                          const char *text, void *target)
{
    return read_scalar(&(reading){.error = reader->error}, field, variable, text, target);
}

/* A misspelt variable is as wrong as a misspelt key. */
static bool check_environment(const reading *reader)
{
    const char *prefix = reader->source.environment_prefix;
    if (!prefix || strcmp(prefix, SHARED_PREFIX) == 0)
        return true;
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, prefix) && (*name)[strlen(prefix)] == '_' &&
            !g_hash_table_contains(reader->overrides, *name))
            return error_set(reader->error, FERRULE_INVALID,
                             "%.100s names no key, or an item that the file does not list; correct "
                             "it, or unset it",
                             *name);
    return true;
}

static bool read_value(reading *reader, const config_field *field, place at, void *target)
{
    if (!spend(reader, at))
        return false;
    g_autofree char *where = locate(reader, at), *variable = variable_for(reader, at.path);
    const char *override = take_override(reader, variable);
    if (override)
        return read_override(reader, field, variable, override, target);
    if (at.node && !text_of(at.node))
        return expected(reader, at, "a single value");
    if (at.node || field->fallback)
        return read_scalar(reader, field, where, at.node ? text_of(at.node) : field->fallback,
                           target);
    return !field->required || missing(reader, at);
}

static size_t length_of(const yaml_node_t *node)
{
    if (!node || node->type != YAML_SEQUENCE_NODE)
        return node != NULL;
    return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

static yaml_node_t *item_of(reading *reader, yaml_node_t *node, size_t index)
{
    if (!node || node->type != YAML_SEQUENCE_NODE)
        return node;
    return yaml_document_get_node(&reader->document, node->data.sequence.items.start[index]);
}

static bool read_overriding_texts(const reading *reader, const config_field *field, place at,
                                  const char *text, char ***target)
{
    g_autofree char *variable = variable_for(reader, at.path);
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    *target = g_new0(char *, g_strv_length(items) + 1);
    for (size_t i = 0; items[i]; i++)
        if (!read_override(reader, field, variable, g_strstrip(items[i]), *target + i))
            return false;
    return *items || !field->required || missing(reader, at);
}

static bool read_texts(reading *reader, const config_field *field, place at, char ***target)
{
    g_autofree char *variable = variable_for(reader, at.path);
    const char *override = take_override(reader, variable);
    if (override)
        return read_overriding_texts(reader, field, at, override, target);
    size_t count = at.node ? length_of(at.node) : 1;
    *target = g_new0(char *, count + 1);
    if (at.is_blank)
        return expected(reader, at,
                        "a value, or [] for none; put quotes around one that starts with #");
    if (at.node && text_of(at.node) && strchr(text_of(at.node), ','))
        return expected(reader, at,
                        "in brackets, as [a, b], or as [\"a,b\"] if the comma is part of it");
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strdup_printf("%s[%zu]", at.path, i);
        place item = place_of(path, item_of(reader, at.node, i), at.line);
        if (at.node && !item.node) /* an unquoted # starts a comment */
            return expected(reader, item, "a value; put quotes around one that starts with #");
        if (!read_value(reader, field, item, *target + i))
            return false;
    }
    return count || !field->required || missing(reader, at);
}

static bool read_section(reading *reader, const config_field *fields, place at, void *target);

static bool read_list(reading *reader, const config_field *field, place at, GPtrArray **target)
{
    *target = g_ptr_array_new_with_free_func(g_free);
    if (at.node && at.node->type != YAML_SEQUENCE_NODE)
        return expected(reader, at, "a list, with \"- \" before each item");
    for (size_t i = 0; i < length_of(at.node); i++) {
        g_autofree char *path = g_strdup_printf("%s[%zu]", at.path, i);
        g_ptr_array_add(*target, g_malloc0(field->size));
        if (!read_section(reader, field->fields,
                          place_of(path, item_of(reader, at.node, i), at.line),
                          (*target)->pdata[i]))
            return false;
    }
    return (*target)->len || !field->required || missing(reader, at);
}

static char *child_path(const char *parent, const char *key)
{
    return g_strconcat(parent, *parent ? "." : "", key, NULL);
}

static bool reject_key(const reading *reader, const config_field *fields, place at, bool repeated)
{
    g_autofree char *where = locate(reader, at);
    g_autoptr(GString) known = g_string_new(NULL);
    for (const config_field *field = fields; field->key; field++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", field->key);
    if (repeated)
        return error_set(reader->error, FERRULE_INVALID, "%s is given twice; remove one", where);
    return error_set(reader->error, FERRULE_INVALID, "%s is not a known key; the keys here are: %s",
                     where, known->str);
}

/* Gives each field its value's node, or leaves it NULL. */
static bool match_keys(reading *reader, const config_field *fields, place at, yaml_node_t **values)
{
    for (yaml_node_pair_t *pair = at.node->data.mapping.pairs.start;
         pair < at.node->data.mapping.pairs.top; pair++) {
        yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);
        const char *name = text_of(key) ? text_of(key) : "?";
        size_t index = 0;
        while (fields[index].key && g_ascii_strcasecmp(fields[index].key, name) != 0)
            index++;
        if (!fields[index].key || values[index]) {
            g_autofree char *path = child_path(at.path, name);
            return reject_key(reader, fields, place_of(path, key, at.line), fields[index].key);
        }
        values[index] = yaml_document_get_node(&reader->document, pair->value);
    }
    return true;
}

static bool read_field(reading *reader, const config_field *field, place at, void *target)
{
    switch (field->type) {
    case CONFIG_SECTION:
        return read_section(reader, field->fields, at, target);
    case CONFIG_LIST:
        return read_list(reader, field, at, target);
    case CONFIG_TEXTS:
    case CONFIG_PATHS:
        return read_texts(reader, field, at, target);
    default:
        return read_value(reader, field, at, target);
    }
}

static bool read_section(reading *reader, const config_field *fields, place at, void *target)
{
    size_t count = 0;
    while (fields[count].key)
        count++;
    if (!spend(reader, at))
        return false;
    if (at.node && at.node->type != YAML_MAPPING_NODE)
        return expected(reader, at, "lines of \"key: value\"");
    g_autofree yaml_node_t **values = g_new0(yaml_node_t *, count + 1);
    if (at.node && !match_keys(reader, fields, at, values))
        return false;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = child_path(at.path, fields[i].key);
        if (!read_field(reader, &fields[i], place_of(path, values[i], at.line),
                        (char *)target + fields[i].offset))
            return false;
    }
    return true;
}

/* For a byte that is not text, libyaml gives an offset and no line. */
static size_t line_of_problem(const reading *reader, const yaml_parser_t *parser)
{
    size_t line = 1 + (parser->problem ? parser->problem_mark.line : parser->mark.line);
    for (size_t i = 0; i < MIN(parser->problem_offset, reader->text.size); i++)
        line += reader->text.data[i] == '\n';
    return line;
}

static bool syntax_error(const reading *reader, const yaml_parser_t *parser, const char *problem)
{
    bool at_tab = parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t';
    return error_set(reader->error, FERRULE_INVALID, "%s:%zu: not valid YAML: %s",
                     reader->source.origin, line_of_problem(reader, parser),
                     at_tab ? "a tab; indent with spaces" : problem);
}

static bool has_anchor(const yaml_event_t *event)
{
    return (event->type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
           (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
           (event->type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
}

/* libyaml takes quadratic time over deep nesting and over anchors, and some 130 bytes for each
 * value. And it would load one document and ignore the next. */
static bool check_shape(const reading *reader, yaml_parser_t *parser)
{
    int depth = 0, documents = 0, anchors = 0, values = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return syntax_error(reader, parser, parser->problem);
        type = event.type;
        anchors += has_anchor(&event);
        yaml_event_delete(&event);
        depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        documents += type == YAML_DOCUMENT_START_EVENT;
        values += type == YAML_SCALAR_EVENT || type == YAML_ALIAS_EVENT ||
                  type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        if (values > MAX_VALUES)
            return syntax_error(reader, parser, "too many keys and values; the limit is 2,000,000");
        if (documents > 1)
            return syntax_error(reader, parser, "a second document; remove the \"---\"");
        if (depth > MAX_DEPTH)
            return syntax_error(reader, parser, "nested too deeply; the limit is 16 levels");
        if (anchors > MAX_ANCHORS)
            return syntax_error(reader, parser, "too many anchors; the limit is 256");
    }
    return true;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)

static void start_parser(yaml_parser_t *parser, bytes text)
{
    yaml_parser_initialize(parser);
    yaml_parser_set_input_string(parser, text.size ? text.data : (const uint8_t *)"", text.size);
}

bool config_parse(config_source source, bytes text, void *target, ferrule_error *error)
{
    g_autoptr(GHashTable) overrides = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reading reader = {.source = source,
                      .text = text,
                      .overrides = overrides,
                      .allowance =
                          MIN(BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * text.size, MAX_ALLOWANCE),
                      .error = error};
    g_auto(yaml_parser_t) checker, loader;
    start_parser(&checker, text);
    start_parser(&loader, text);
    if (!check_shape(&reader, &checker))
        return false;
    if (!yaml_parser_load(&loader, &reader.document))
        return syntax_error(&reader, &loader, loader.problem);
    bool read =
        read_section(&reader, source.fields,
                     place_of("", yaml_document_get_root_node(&reader.document), 1), target);
    yaml_document_delete(&reader.document);
    return read && check_environment(&reader);
}

bool config_load(config_source source, void *target, ferrule_error *error)
{
    g_autoptr(secret_bytes) text =
        source.origin ? file_read(source.origin, MAX_FILE_BYTES, error) : secret_bytes_new(0);
    return text && config_parse(source, bytes_of_array(text), target, error);
}

void config_clear(const config_field *fields, void *target)
{
    for (const config_field *field = fields; field->key; field++) {
        void *value = (char *)target + field->offset;
        if (field->type == CONFIG_TEXT || field->type == CONFIG_PATH)
            g_clear_pointer((char **)value, g_free);
        if (field->type == CONFIG_TEXTS || field->type == CONFIG_PATHS)
            g_clear_pointer((char ***)value, g_strfreev);
        if (field->type == CONFIG_SECTION)
            config_clear(field->fields, value);
        if (field->type != CONFIG_LIST || !*(GPtrArray **)value)
            continue;
        GPtrArray *items = g_steal_pointer((GPtrArray **)value);
        for (guint i = 0; i < items->len; i++)
            config_clear(field->fields, items->pdata[i]);
        g_ptr_array_unref(items);
    }
}
