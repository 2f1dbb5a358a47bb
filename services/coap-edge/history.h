/* The frames that have lately passed, in order, and the latest on each topic. Both are bounded in
 * bytes, and drop their oldest.
 *
 * A frame's place is the time of its arrival in microseconds, made unique. So a place that an
 * observer got from an earlier run, or from another replica, still means about the same moment. */
#ifndef EDGE_HISTORY_H
#define EDGE_HISTORY_H

#include "common/sdk/coap/envelope.h"

typedef struct {
    uint64_t place;
    uint64_t stored_us; /* when NATS stored it, if that was before this run; else UINT64_MAX */
    GBytes *frame;
    char topic[];
} history_entry;

typedef struct history history;

history *history_new(size_t max_bytes, uint64_t now_us);
void history_free(history *past);

/* `stored_us` is 0 for a frame that has not come through NATS. The entry lasts until the next. */
const history_entry *history_add(history *past, const char *topic, bytes frame, bool retained,
                                 uint64_t stored_us, uint64_t now_us);

/* The place of the newest entry. */
uint64_t history_head(const history *past);

const history_entry *history_latest(const history *past, const char *topic, bool retained_only);

/* Which entries a reader wants. */
typedef struct {
    const char *filter;
    uint64_t floor_us; /* of the frames from before this run, only those stored later */
} history_reader;

/* For one who has read up to `after`; or, with 0, who is new and wants no frame from the past. */
history_reader history_reader_at(const history *past, const char *filter, uint64_t after);
bool history_wants(const history_reader *reader, const history_entry *entry);

/* Adds the entries after a place to a bundle, up to `room` bytes of it unless the first is larger.
 * It looks at a bounded number, and so may say `more` with none. */
envelope_bundle history_read(const history *past, const history_reader *reader, uint64_t after,
                             size_t room, GByteArray *out);

bytes history_frame(const history_entry *entry);
size_t history_bundled_size(const history_entry *entry);

/* As in MQTT, a frame is marked retained only when it is offered to a new subscriber. */
void history_bundle(const history_entry *entry, bool retained, GByteArray *out);

#endif
