/* Key messages to and from keyd, over the bus. Nothing is stored: members ask again. */
#ifndef RUNTIME_KEY_LINE_H
#define RUNTIME_KEY_LINE_H

#include "common/runtime/bus.h"

typedef struct key_line key_line;

/* Runs on the loop, with a whole reply or with notices. The delivery is borrowed. */
typedef void (*key_line_handler)(void *context, const pb_key_delivery *delivery);

MUST_CHECK key_line *key_line_new(bus *link, uv_loop_t *loop, key_line_handler handle,
                                  void *context, ferrule_error *error);
void key_line_free(key_line *line);

/* Passes on a member's request. False if the bus would not take it. */
bool key_line_ask(key_line *line, bytes request);

/* Has keyd repeat its notices. */
void key_line_ask_for_notices(key_line *line);

/* The topic on which members expect a delivery. Free it with g_free. */
char *key_line_topic(const pb_key_delivery *delivery);

#endif
