/* Both forms of file give rows of text, by one table of fields, and those become parts. */
#include "services/anomalyd/sim/scenario.h"

#include <ferrule/message.h>

#include "common/io/cell.h"
#include "common/io/table.h"
#include "common/runtime/config.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/file.h"
#include "services/anomalyd/sim/covert.h"

enum { MAX_FILE_BYTES = 16 << 20, DEFAULT_SECONDS = 60, DEFAULT_SIZE = 40 };
enum { MAX_NAME = 64, MAX_MESSAGE = 1024 };

typedef struct {
    char *name, *role, *count, *topic, *qos, *retain, *size, *timing, *interval, *spread, *start,
        *duration, *identity, *channel, *message, *note;
} row;

typedef struct {
    char *duration;
    uint32_t seed;
    GPtrArray *devices;
} document;

#define TEXT(name) CONFIG_FIELD(row, name, CONFIG_TEXT, .required = false)

static const config_field row_fields[] = {
    TEXT(name),     TEXT(role),    TEXT(count),    TEXT(topic),  TEXT(qos),   TEXT(retain),
    TEXT(size),     TEXT(timing),  TEXT(interval), TEXT(spread), TEXT(start), TEXT(duration),
    TEXT(identity), TEXT(channel), TEXT(message),  TEXT(note),   {0},
};

static const config_field document_fields[] = {
    CONFIG_FIELD(document, duration, CONFIG_TEXT, .required = false),
    CONFIG_FIELD(document, seed, CONFIG_NUMBER, .fallback = "1", .most = UINT32_MAX),
    CONFIG_FIELD(document, devices, CONFIG_LIST, .required = true, .fields = row_fields,
                 .size = sizeof(row)),
    {0},
};

static const char *const roles[] = {"sensor", "subscriber", "flood", "covert", NULL};
static const char *const timings[] = {"periodic", "uniform", "exponential", "normal", NULL};
static const char *const channels[] = {"case", "suffix", "timing", NULL};

/* What a row leaves out. The flood is the paper's, and so is the channels' pace. */
static const row templates[] = {
    [ROLE_SENSOR] = {.count = "1", .qos = "0", .interval = "1s"},
    [ROLE_SUBSCRIBER] = {.count = "1", .qos = "0", .interval = "1s"},
    [ROLE_FLOOD] =
        {.count = "500", .qos = "2", .interval = "50ms", .size = "256", .duration = "10s"},
    [ROLE_COVERT] = {.count = "1", .qos = "0", .interval = "4s"},
};

static void part_clear(void *data)
{
    sim_part *part = data;
    if (part->script)
        g_array_unref(part->script);
}

sim_scenario *sim_scenario_new(void)
{
    sim_scenario *scenario = g_new(sim_scenario, 1);
    *scenario = (sim_scenario){.parts = g_array_new(FALSE, FALSE, sizeof(sim_part)),
                               .texts = g_string_chunk_new(1 << 16),
                               .seed = 1};
    g_array_set_clear_func(scenario->parts, part_clear);
    return scenario;
}

void sim_scenario_free(sim_scenario *scenario)
{
    g_array_unref(scenario->parts);
    g_string_chunk_free(scenario->texts);
    g_free(scenario);
}

const char *sim_part_label(const sim_part *part)
{
    static const char *const of_channels[] = {"case-channel", "suffix-channel", "timing-channel"};
    if (part->role == ROLE_COVERT)
        return of_channels[part->channel];
    return part->role == ROLE_FLOOD ? "flood" : "normal";
}

/* 1,500 could be either of two numbers, and is refused. */
static bool parse_number(const char *text, double *value)
{
    const char *comma = strchr(text, ',');
    if (comma && *text != '0' && strspn(comma + 1, "0123456789") == 3)
        return false;
    return cell_number(text, comma ? ',' : '.', value) && *value >= 0;
}

bool sim_parse_time(const char *text, double *time_us)
{
    static const struct {
        const char *name;
        double us;
    } units[] = {{"ms", 1e3},   {"s", 1e6},     {"m", 60e6}, {"min", 60e6},
                 {"h", 3600e6}, {"d", 86400e6}, {"", 1e6}};
    size_t length = strlen(text);
    while (length && g_ascii_isalpha(text[length - 1]))
        length--;
    g_autofree char *number = g_strchomp(g_strndup(text, length));
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(text + length, units[i].name) == 0 && parse_number(number, time_us))
            return (*time_us *= units[i].us) <= SIM_MAX_SECONDS * 1e6;
    return false;
}

typedef struct {
    sim_scenario *scenario;
    const char *path;
    GHashTable *names;
    size_t clients;
    char *where; /* the row being read */
    ferrule_error *error;
} reading;

static bool refuse(const reading *reader, const char *key, const char *text, const char *wanted)
{
    if (!text)
        return error_set(reader->error, FERRULE_INVALID, "%s: %s is missing; write %s",
                         reader->where, key, wanted);
    return error_set(reader->error, FERRULE_INVALID, "%s: %s is \"%.80s\"; write %s", reader->where,
                     key, text, wanted);
}

/* An absent one is the first. */
static bool read_choice(const reading *reader, const char *const *choices, const char *key,
                        const char *text, uint32_t *index)
{
    g_autofree char *where = g_strconcat(reader->where, ": ", key, NULL);
    uint32_t position = 1;
    bool found = !text || config_read_choice(choices, where, text, &position, reader->error);
    *index = position - 1;
    return found;
}

/* A spreadsheet may have saved 5 as 5.0, but 5.000 could be five thousand. */
static bool parse_whole(const char *text, size_t most, size_t *number)
{
    double value;
    const char *mark = strpbrk(text, ".,");
    if (!parse_number(text, &value) || value > (double)most ||
        (mark && strspn(mark + 1, "0123456789") == 3))
        return false;
    *number = (size_t)value;
    return (double)*number == value;
}

static bool read_time(const reading *reader, const char *key, const char *text, double least_us,
                      double *time_us)
{
    return !text || (sim_parse_time(text, time_us) && *time_us >= least_us) ||
           refuse(reader, key, text,
                  least_us > 0 ? "a time over 0 and up to 7d, such as 0.5, 50ms or 2m"
                               : "a time up to 7d, such as 0.5, 50ms or 2m");
}

static bool read_times(const reading *reader, const row *cells, sim_part *part)
{
    double start_us = 0, duration_us = 0;
    uint32_t timing;
    if (!read_choice(reader, timings, "timing", cells->timing, &timing) ||
        !read_time(reader, "interval", cells->interval, 1, &part->interval_us))
        return false;
    part->timing = timing;
    part->spread_us = timing == TIMING_UNIFORM  ? part->interval_us
                      : timing == TIMING_NORMAL ? part->interval_us / 10
                                                : 0;
    if (!read_time(reader, "spread", cells->spread, 0, &part->spread_us) ||
        !read_time(reader, "start", cells->start, 0, &start_us) ||
        !read_time(reader, "duration", cells->duration, 1, &duration_us))
        return false;
    part->start_us = (int64_t)start_us;
    part->end_us = cells->duration ? (int64_t)(start_us + duration_us) : INT64_MAX;
    if (part->spread_us > 0 && timing != TIMING_UNIFORM && timing != TIMING_NORMAL)
        return refuse(reader, "spread", cells->spread, "it only with uniform or normal timing");
    return part->spread_us <= part->interval_us ||
           refuse(reader, "spread", cells->spread, "no more than the interval");
}

static bool read_amounts(reading *reader, const row *cells, sim_part *part)
{
    size_t count, qos, most = cells->identity ? FERRULE_MAX_PAYLOAD : SIM_MAX_PAYLOAD;
    double retain = 0;
    if (!parse_whole(cells->count, SIM_MAX_CLIENTS, &count) || count == 0 ||
        (reader->clients += count * (part->role == ROLE_COVERT ? 2 : 1)) > SIM_MAX_CLIENTS)
        return refuse(reader, "count", cells->count, "1 or more, and at most 100000 in all rows");
    if (!parse_whole(cells->qos, 2, &qos))
        return refuse(reader, "qos", cells->qos, "0, 1 or 2");
    if (cells->retain && !cell_switch(cells->retain, &retain) &&
        !(parse_number(cells->retain, &retain) && retain <= 1))
        return refuse(reader, "retain", cells->retain, "true or false");
    part->count = (uint32_t)count;
    part->qos = (uint8_t)qos;
    part->retain = retain > 0;
    part->least_size = part->most_size = DEFAULT_SIZE;
    g_auto(GStrv) ends = g_strsplit(cells->size ? cells->size : "", "-", 2);
    if (cells->size &&
        !(*ends && parse_whole(g_strstrip(ends[0]), most, &part->least_size) &&
          parse_whole(ends[1] ? g_strstrip(ends[1]) : ends[0], most, &part->most_size) &&
          part->least_size <= part->most_size))
        return refuse(reader, "size", cells->size,
                      "bytes, such as 64 or 64-256: at most 16777216, or 524288 if sealed");
    return true;
}

static bool read_topic(const reading *reader, const row *cells, const sim_part *part)
{
    const char *topic = cells->topic;
    if (part->role == ROLE_SUBSCRIBER)
        return (topic && topic_filter_is_valid(topic)) ||
               refuse(reader, "topic", topic, "a topic filter, such as \"line1/#\"");
    if (!topic || !topic_is_valid(topic) || topic_is_internal(topic) || *topic == '$')
        return refuse(reader, "topic", topic, "a topic without wildcards, outside gkd/ and $");
    if (part->role != ROLE_COVERT)
        return !(cells->channel || cells->message) ||
               refuse(reader, "role", cells->role, "covert, or leave out channel and message");
    if (strstr(topic, "{i}") || (part->count > 1 && !strstr(topic, "{n}")))
        return refuse(reader, "topic", topic, "one for each covert device: with {n}, and no {i}");
    if (!covert_suits(part->channel, topic))
        return refuse(reader, "topic", topic, "one with a letter in its last level");
    if (part->channel == CHANNEL_TIMING && part->timing == TIMING_EXPONENTIAL)
        return refuse(reader, "timing", cells->timing, "another for a timing channel");
    return (cells->message && *cells->message && strlen(cells->message) <= MAX_MESSAGE) ||
           refuse(reader, "message", cells->message,
                  "the text that it is to leak, in up to 1024 bytes");
}

static const char *keep(const reading *reader, const char *text)
{
    return text ? g_string_chunk_insert(reader->scenario->texts, text) : NULL;
}

static bool read_names(reading *reader, const row *cells, sim_part *part)
{
    g_autofree char *numbered =
        g_strdup_printf("%s%u", roles[part->role], reader->scenario->parts->len + 1);
    g_autofree char *folder = g_path_get_dirname(reader->path);
    g_autofree char *identity = cells->identity && !g_path_is_absolute(cells->identity)
                                    ? g_build_filename(folder, cells->identity, NULL)
                                    : g_strdup(cells->identity);
    part->name = keep(reader, cells->name ? cells->name : numbered);
    part->topic = keep(reader, cells->topic);
    part->message = keep(reader, cells->message);
    part->identity = keep(reader, identity);
    return (strlen(part->name) <= MAX_NAME && topic_is_valid(part->name) &&
            g_hash_table_add(reader->names, (char *)part->name)) ||
           refuse(reader, "name", part->name,
                  "up to 64 bytes, without + or #, that no other row has");
}

static char **cell_of(row *cells, const config_field *field)
{
    return (char **)((char *)cells + field->offset);
}

static bool add_part(reading *reader, row cells)
{
    uint32_t role, channel;
    if (!read_choice(reader, roles, "role", cells.role, &role) ||
        !read_choice(reader, channels, "channel", cells.channel, &channel))
        return false;
    row template = templates[role];
    for (const config_field *field = row_fields; field->key; field++)
        if (!*cell_of(&cells, field))
            *cell_of(&cells, field) = *cell_of(&template, field);
    sim_part part = {.role = role, .channel = channel};
    if (!read_amounts(reader, &cells, &part) || !read_times(reader, &cells, &part) ||
        !read_topic(reader, &cells, &part) || !read_names(reader, &cells, &part))
        return false;
    g_array_append_val(reader->scenario->parts, part);
    return true;
}

static bool read_yaml(reading *reader, bytes text)
{
    document whole = {0};
    double duration_us = 0;
    bool read = config_parse((config_source){reader->path, NULL, document_fields}, text, &whole,
                             reader->error) &&
                read_time(reader, "duration", whole.duration, 1, &duration_us);
    for (guint i = 0; read && i < whole.devices->len; i++) {
        const row *cells = whole.devices->pdata[i];
        g_free(reader->where);
        reader->where = g_strdup_printf("%s, row %u of devices", reader->path, i + 1);
        read = add_part(reader, *cells);
    }
    reader->scenario->duration_us = (int64_t)duration_us;
    reader->scenario->seed = whole.seed;
    config_clear(document_fields, &whole);
    return read;
}

/* The field of each column; NULL for one that the header does not name. */
static bool match_columns(const reading *reader, const table *input, const config_field **fields)
{
    for (const config_field *field = row_fields; field->key; field++)
        if (table_find(input, field->key) >= 0)
            fields[table_find(input, field->key)] = field;
    return table_find(input, "topic") >= 0 ||
           error_set(reader->error, FERRULE_INVALID,
                     "%s has no column named topic; start it with a header such as: "
                     "name,role,topic,interval",
                     reader->path);
}

static bool read_row(reading *reader, const table *input, const config_field *const *fields)
{
    row cells = {0};
    g_free(reader->where);
    reader->where = g_strdup_printf("%s, row %zu", reader->path, table_line(input));
    for (size_t column = 0; column < table_width(input); column++) {
        const char *text = table_text(input, column);
        if (*text && !fields[column])
            return error_set(
                reader->error, FERRULE_INVALID,
                "%s: the column \"%.40s\" is unknown; check its spelling, or call it note",
                reader->where, table_name(input, column));
        if (*text)
            *cell_of(&cells, fields[column]) = (char *)text;
    }
    return add_part(reader, cells);
}

static bool read_table(reading *reader, bytes text)
{
    FILE *stream = text.size ? fmemopen((void *)text.data, text.size, "r") : NULL;
    if (!stream)
        return error_set(reader->error, FERRULE_INVALID, "%s is empty", reader->path);
    g_autoptr(table) input = table_open_stream(stream, reader->path, reader->error);
    g_autofree const config_field **fields =
        input ? g_new0(const config_field *, table_width(input)) : NULL;
    if (!input || !match_columns(reader, input, fields))
        return false;
    table_step step;
    while ((step = table_next(input, reader->error)) == TABLE_ROW)
        if (!read_row(reader, input, fields))
            return false;
    return step == TABLE_END &&
           (reader->scenario->parts->len ||
            error_set(reader->error, FERRULE_INVALID,
                      "%s has no rows; add one for each kind of device", reader->path));
}

/* Until the last row that ends has done so; and if one does not, for a minute from its start. */
static int64_t natural_duration(const sim_scenario *scenario)
{
    int64_t duration_us = 1;
    for (guint i = 0; i < scenario->parts->len; i++) {
        const sim_part *part = &g_array_index(scenario->parts, sim_part, i);
        bool is_endless = part->end_us == INT64_MAX;
        if (part->role != ROLE_SUBSCRIBER || scenario->parts->len == 1)
            duration_us = MAX(duration_us, is_endless ? part->start_us + (int64_t)DEFAULT_SECONDS *
                                                                             G_USEC_PER_SEC
                                                      : part->end_us);
    }
    return MIN(duration_us, (int64_t)SIM_MAX_SECONDS * G_USEC_PER_SEC);
}

sim_scenario *sim_scenario_parse(bytes text, const char *path, ferrule_error *error)
{
    g_autoptr(sim_scenario) scenario = sim_scenario_new();
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    reading reader = {scenario, path, names, 0, g_strdup(path), error};
    bool is_yaml = g_regex_match_simple("\\.ya?ml$", path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    bool read = is_yaml ? read_yaml(&reader, text) : read_table(&reader, text);
    g_free(reader.where);
    if (!scenario->duration_us)
        scenario->duration_us = natural_duration(scenario);
    return read ? g_steal_pointer(&scenario) : NULL;
}

sim_scenario *sim_scenario_load(const char *path, ferrule_error *error)
{
    g_autoptr(secret_bytes) text = file_read(path, MAX_FILE_BYTES, error);
    return text ? sim_scenario_parse(bytes_of_array(text), path, error) : NULL;
}
