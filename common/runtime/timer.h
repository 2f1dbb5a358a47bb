/* A libuv timer that can be freed at once. */
#ifndef RUNTIME_TIMER_H
#define RUNTIME_TIMER_H

#include <uv.h>

typedef struct timer timer;

/* Fires as soon as the loop runs, and then every `period_ms`. */
timer *timer_new(uv_loop_t *loop, uint64_t period_ms, void (*fire)(void *context), void *context);

/* Brings the next firing forward to this turn of the loop, after pending input has been read. */
void timer_hurry(timer *clock);

void timer_free(timer *clock);

#endif
