/* Reads a stream's messages in order, each once, from a position that the caller keeps. The server
 * keeps nothing for it: a durable consumer would reorder after a missed acknowledgement, and could
 * disagree with the caller's own checkpoint. Runs on a loop. */
#ifndef RUNTIME_FOLLOWER_H
#define RUNTIME_FOLLOWER_H

#include "common/runtime/stream.h"

/* The time tells a message from another that has its sequence in a stream that was made anew. */
typedef struct {
    uint64_t sequence; /* 0: before the first */
    int64_t time_ns;
} follower_position;

/* For a caller that keeps its position in a file. A missing file is the start. */
MUST_CHECK bool follower_load_position(const char *path, follower_position *position,
                                       ferrule_error *error);
MUST_CHECK bool follower_save_position(const char *path, follower_position position,
                                       ferrule_error *error);

typedef struct {
    const char *stream;
    const char *subject;
    follower_position after;
    int64_t since_ms; /* with no position, skips what was stored before this time */
    /* The message is borrowed. The handler may pause the follower, and may not free it. */
    void (*on_message)(void *context, const natsMsg *message, follower_position position);
    void *context;
} follower_options;

typedef struct follower follower;

/* The stream need not exist yet, nor the bus be up. */
follower *follower_new(bus *link, uv_loop_t *loop, const follower_options *options);
void follower_free(follower *reader);

/* A few messages that were already on their way still come. */
void follower_pause(follower *reader, bool paused);

/* It is in touch with the server, which has nothing more for it. */
bool follower_is_current(const follower *reader);

/* It has read all that was stored when it began, or there is no such stream. */
bool follower_has_caught_up(const follower *reader);

/* Messages stored and not yet read. */
uint64_t follower_backlog(const follower *reader);

/* Why it is not reading; FERRULE_OK if it is. */
const ferrule_error *follower_trouble(const follower *reader);

#endif
