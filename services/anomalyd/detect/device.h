/* Everything that is published on one topic: its fields, and the incidents that they share. */
#ifndef DETECT_DEVICE_H
#define DETECT_DEVICE_H

#include "services/anomalyd/detect/relation.h"
#include "services/anomalyd/detect/series.h"
#include "services/anomalyd/detect/sparkplug.h"

/* A field holds an incident open for each of its episodes, and one while it is silent. */
enum { HOLD_SILENCE = EPISODE_SLOTS, HOLD_COUNT };

typedef struct {
    fault_cause cause;
    uint32_t field, partner; /* the field that opened it; the other one of a relation */
    uint32_t holders;        /* it closes when none is left */
    uint32_t joined;         /* other fields that were part of it */
    uint64_t reading, message;
    int64_t opened_ms;
    double score;
} incident;

typedef struct {
    uint32_t index;
    uint32_t partner; /* of the last broken relation */
    uint64_t message; /* the last that gave it a reading */
    incident *holds[HOLD_COUNT];
    char *name;
    series stream;
} field;

typedef struct {
    GPtrArray *fields;
    GHashTable *by_name; /* NULL while a search is quicker */
    guint expected;      /* fields tend to come in the same order each time */
    uint64_t messages;
    int64_t heard_ms;    /* the stream's time at the last of them */
    int64_t deadline_ms; /* no field falls silent before this */
    GPtrArray *incidents;
    relation *relations;
    sparkplug_birth *birth;
    char topic[];
} device;

/* What the devices of one monitor share. */
typedef struct {
    series_settings settings;
    monitor_options options;
    monitor_totals totals;
    double score; /* of the latest message */
} device_context;

device *device_new(const char *topic);
void device_free(device *source);

static inline field *device_field(const device *source, size_t index)
{
    return g_ptr_array_index(source->fields, index);
}

field *device_find_field(device *source, const char *name);
field *device_add_field(device *source, const char *name);
size_t device_relation_count(const device *source);

/* A message is a call to begin, then one to take for each reading, and one to end. */
void device_begin_message(device *source, device_context *context, int64_t time_ms);
void device_take(device *source, device_context *context, field *target, double value,
                 int64_t taken_ms, int64_t time_ms);
void device_end_message(device *source, device_context *context, int64_t time_ms);

/* For a device that reports only changes: any message shows that all its fields are alive. */
void device_hear_all(device *source, device_context *context, int64_t time_ms);
void device_mark_dead(device *source, device_context *context, int64_t time_ms);

void device_notice_silence(device *source, device_context *context, int64_t time_ms);
void device_relearn(device *source, device_context *context, field *target, int64_t time_ms);

/* Closes its incidents and takes its series off the totals. It is then good only for device_free.
 */
void device_retire(device *source, device_context *context, int64_t time_ms);

#endif
