/* A libuv loop that stops on SIGTERM or SIGINT. */
#ifndef RUNTIME_LOOP_H
#define RUNTIME_LOOP_H

#include <glib.h>
#include <stdbool.h>
#include <uv.h>

typedef struct {
    uv_loop_t uv;
    uv_signal_t terminate, interrupt;
    bool stopped;
} event_loop;

event_loop *event_loop_new(void);

/* Until a signal, or event_loop_stop. */
void event_loop_run(event_loop *loop);
void event_loop_stop(event_loop *loop);

/* Free whatever uses the loop first. */
void event_loop_free(event_loop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(event_loop, event_loop_free)

#endif
