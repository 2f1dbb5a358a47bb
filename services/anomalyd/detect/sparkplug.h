/* Sparkplug B. A BIRTH message declares each metric's name, alias and type, and later messages may
 * give only the alias or only the name. */
#ifndef DETECT_SPARKPLUG_H
#define DETECT_SPARKPLUG_H

#include "services/anomalyd/detect/payload.h"

typedef enum { SPARKPLUG_OTHER, SPARKPLUG_BIRTH, SPARKPLUG_DATA, SPARKPLUG_DEATH } sparkplug_verb;

typedef struct {
    char *name;
    uint64_t alias;
    bool has_alias;
    uint32_t type;
} sparkplug_metric;

typedef struct {
    GPtrArray *metrics;
    GHashTable *by_name, *by_alias;
} sparkplug_birth;

sparkplug_birth *sparkplug_birth_new(void);
void sparkplug_birth_free(sparkplug_birth *birth);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sparkplug_birth, sparkplug_birth_free)

/* Copies the metric, unless the birth is full. */
void sparkplug_birth_declare(sparkplug_birth *birth, const sparkplug_metric *metric);

static inline bool sparkplug_owns(const char *topic)
{
    return topic[0] == 's' && g_str_has_prefix(topic, "spBv1.0/");
}

/* `data_topic` gets the topic of the same node's or device's DATA messages, which names its series.
 * Free it with g_free. It is NULL for SPARKPLUG_OTHER: commands and host states. */
sparkplug_verb sparkplug_read_topic(const char *topic, char **data_topic);

/* Adds to `out`, which has been started. A BIRTH fills `birth`, and DATA is read through it; it may
 * be NULL if the BIRTH was missed, and then only metrics with a name are read. */
payload_result sparkplug_parse(payload *out, sparkplug_verb verb, sparkplug_birth *birth,
                               const uint8_t *data, size_t size);

#endif
