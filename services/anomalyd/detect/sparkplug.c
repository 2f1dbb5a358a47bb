#include "services/anomalyd/detect/sparkplug.h"

#include <math.h>

#include "sparkplug.pb-c.h"

enum { TYPE_INT8 = 1, TYPE_INT16, TYPE_INT32, TYPE_INT64, TYPE_BOOLEAN = 11 };

static void metric_free(void *metric)
{
    g_free(((sparkplug_metric *)metric)->name);
    g_free(metric);
}

sparkplug_birth *sparkplug_birth_new(void)
{
    sparkplug_birth *birth = g_new(sparkplug_birth, 1);
    birth->metrics = g_ptr_array_new_with_free_func(metric_free);
    birth->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    birth->by_alias = g_hash_table_new(g_int64_hash, g_int64_equal);
    return birth;
}

void sparkplug_birth_free(sparkplug_birth *birth)
{
    if (!birth)
        return;
    g_hash_table_unref(birth->by_alias);
    g_hash_table_unref(birth->by_name);
    g_ptr_array_unref(birth->metrics);
    g_free(birth);
}

void sparkplug_birth_declare(sparkplug_birth *birth, const sparkplug_metric *metric)
{
    if (birth->metrics->len == MONITOR_MAX_FIELDS || strlen(metric->name) > PAYLOAD_MAX_NAME)
        return;
    sparkplug_metric *kept = g_memdup2(metric, sizeof *metric);
    kept->name = g_strdup(metric->name);
    g_ptr_array_add(birth->metrics, kept);
    g_hash_table_insert(birth->by_name, kept->name, kept);
    if (kept->has_alias)
        g_hash_table_insert(birth->by_alias, &kept->alias, kept);
}

sparkplug_verb sparkplug_read_topic(const char *topic, char **data_topic)
{
    static const char *const verbs[] = {
        [SPARKPLUG_BIRTH] = "BIRTH/", [SPARKPLUG_DATA] = "DATA/", [SPARKPLUG_DEATH] = "DEATH/"};
    const char *group_end = strchr(topic + strlen("spBv1.0/"), '/');
    *data_topic = NULL;
    if (!group_end || (group_end[1] != 'N' && group_end[1] != 'D'))
        return SPARKPLUG_OTHER;
    const char *word = group_end + 2;
    for (sparkplug_verb verb = SPARKPLUG_BIRTH; verb <= SPARKPLUG_DEATH; verb++) {
        if (g_str_has_prefix(word, verbs[verb])) {
            *data_topic = g_strdup_printf("%.*sDATA/%s", (int)(word - topic), topic,
                                          word + strlen(verbs[verb]));
            return verb;
        }
    }
    return SPARKPLUG_OTHER;
}

/* Signed integers travel as unsigned ones, in two's complement of the type's own width or wider. */
static double value_of(const Spb__Metric *metric, uint32_t type)
{
    if (metric->is_null)
        return NAN;
    if (metric->has_float_value || metric->has_double_value)
        return metric->has_double_value ? metric->double_value : metric->float_value;
    if (metric->has_boolean_value)
        return metric->boolean_value != 0;
    if (!metric->has_int_value && !metric->has_long_value)
        return NAN;
    uint64_t bits = metric->has_long_value ? metric->long_value : metric->int_value;
    switch (type) {
    case TYPE_INT8:
        return (int8_t)bits;
    case TYPE_INT16:
        return (int16_t)bits;
    case TYPE_INT32:
        return (int32_t)bits;
    case TYPE_INT64:
        return (double)(int64_t)bits;
    default:
        return (double)bits;
    }
}

static bool is_reading(const char *name, uint32_t type)
{
    return name && type <= TYPE_BOOLEAN && strcmp(name, "bdSeq") != 0 &&
           !g_str_has_prefix(name, "Node Control/") && !g_str_has_prefix(name, "Device Control/") &&
           !g_str_has_prefix(name, "Properties/");
}

static sparkplug_metric identify(const Spb__Metric *metric, const sparkplug_birth *birth)
{
    sparkplug_metric given = {metric->name && *metric->name ? metric->name : NULL, metric->alias,
                              metric->has_alias, metric->datatype};
    const sparkplug_metric *declared = NULL;
    if (birth && given.name)
        declared = g_hash_table_lookup(birth->by_name, given.name);
    else if (birth && given.has_alias)
        declared = g_hash_table_lookup(birth->by_alias, &given.alias);
    return declared ? *declared : given;
}

payload_result sparkplug_parse(payload *out, sparkplug_verb verb, sparkplug_birth *birth,
                               const uint8_t *data, size_t size)
{
    Spb__Payload *message = spb__payload__unpack(NULL, size, data);
    if (!message)
        return PAYLOAD_UNREADABLE;
    for (size_t index = 0; index < message->n_metrics; index++) {
        const Spb__Metric *metric = message->metrics[index];
        sparkplug_metric known = identify(metric, verb == SPARKPLUG_BIRTH ? NULL : birth);
        if (!is_reading(known.name, known.type) || metric->is_historical)
            continue;
        if (verb == SPARKPLUG_BIRTH)
            sparkplug_birth_declare(birth, &known);
        uint64_t stamp = metric->has_timestamp ? metric->timestamp : message->timestamp;
        payload_add(out, known.name, strlen(known.name), value_of(metric, known.type),
                    stamp > 0 && stamp < 1000000000000000 ? (int64_t)stamp : out->time_ms);
    }
    spb__payload__free_unpacked(message, NULL);
    return PAYLOAD_READINGS;
}
