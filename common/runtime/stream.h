/* JetStream's streams: making them, appending, and reading single messages. */
#ifndef RUNTIME_STREAM_H
#define RUNTIME_STREAM_H

#include "common/runtime/bus.h"

typedef struct {
    const char *name;
    const char *subject; /* may end in a wildcard */
    const char *description;
    /* The server reserves this much, so that no other stream can take it. */
    uint32_t max_megabytes;
    uint32_t max_age_seconds; /* 0 for no limit */
    bool refuse_when_full;    /* rather than drop the oldest */
    bool latest_only;         /* one message a subject */
    bool work_queue;          /* a message goes once it is acknowledged */
    bool direct;              /* for stream_get_direct */
} stream_plan;

/* Creates the stream unless it exists. One that refuses when full grows to the planned size. */
MUST_CHECK bool stream_ensure(bus *link, const stream_plan *plan, ferrule_error *error);

/* Leaves a limit that is given as 0. The server drops at once whatever is past the new ones. */
MUST_CHECK bool stream_set_limits(bus *link, const char *name, uint32_t max_megabytes,
                                  uint32_t max_age_seconds, ferrule_error *error);

typedef struct {
    bool exists;
    uint64_t first, last, messages, bytes;
    int64_t max_bytes;
    uint32_t replicas;
    char description[64];
} stream_extent;

MUST_CHECK bool stream_measure(bus *link, const char *name, stream_extent *extent,
                               ferrule_error *error);

typedef enum {
    STREAM_STORED,
    STREAM_CONFLICT,
    STREAM_FAILED, /* after a timeout, it may be stored all the same */
} stream_outcome;

#define STREAM_ANY UINT64_MAX

/* Compare-and-set: stores `data` only if the subject's last message has the sequence `*last`, which
 * is 0 for none, or STREAM_ANY. On success `*last` becomes the new message's sequence. */
MUST_CHECK stream_outcome stream_append(bus *link, const char *subject, bytes data, uint64_t *last,
                                        ferrule_error *error);

/* The same, for a stream that has only this subject and is purged from time to time. */
MUST_CHECK stream_outcome stream_append_to_log(bus *link, const char *subject, bytes data,
                                               uint64_t *last, ferrule_error *error);

/* These succeed with NULL in `*message` if there is none. What they read may be stale. The next
 * message is the first after `*sequence`, which then becomes its own. */
MUST_CHECK bool stream_get_next(bus *link, const char *name, const char *subject,
                                uint64_t *sequence, GByteArray **message, ferrule_error *error);
MUST_CHECK bool stream_get_last(bus *link, const char *name, const char *subject,
                                uint64_t *sequence, GByteArray **message, ferrule_error *error);

/* The subject's last message, which may be stale. The subject is part of the request's own, so NATS
 * can limit who reads what. */
MUST_CHECK natsMsg *stream_get_direct(bus *link, const char *name, const char *subject,
                                      ferrule_error *error);

/* Removes the messages on `subject` before a sequence, or all of them if that is 0. */
MUST_CHECK bool stream_purge(bus *link, const char *name, const char *subject, uint64_t before,
                             ferrule_error *error);

/* One call of JetStream's JSON API. It takes `request`, which may be NULL. If the server answers
 * with an error, that is NULL too, and `*code` says which. */
MUST_CHECK json_t *stream_call(bus *link, const char *operation, const char *name, json_t *request,
                               jsErrCode *code, ferrule_error *error);

#endif
