#include "common/runtime/timer.h"

#include <glib.h>

struct timer {
    uv_timer_t periodic;
    uv_async_t hurried; /* a zero timeout could keep the loop from ever polling */
    int open_handles;
    void (*fire)(void *context);
    void *context;
};

static void on_period(uv_timer_t *handle)
{
    timer *clock = handle->data;
    clock->fire(clock->context);
    /* After slow work, count the period from now, or the timer would be due again at once. */
    uv_update_time(handle->loop);
    if (!uv_is_closing((uv_handle_t *)handle))
        uv_timer_again(handle);
}

static void on_hurry(uv_async_t *handle)
{
    timer *clock = handle->data;
    clock->fire(clock->context);
}

timer *timer_new(uv_loop_t *loop, uint64_t period_ms, void (*fire)(void *context), void *context)
{
    timer *clock = g_new(timer, 1);
    *clock = (timer){.open_handles = 2, .fire = fire, .context = context};
    uv_timer_init(loop, &clock->periodic);
    uv_async_init(loop, &clock->hurried, on_hurry);
    clock->periodic.data = clock->hurried.data = clock;
    uv_timer_start(&clock->periodic, on_period, 0, period_ms);
    return clock;
}

void timer_hurry(timer *clock)
{
    uv_async_send(&clock->hurried);
}

static void on_closed(uv_handle_t *handle)
{
    timer *clock = handle->data;
    if (--clock->open_handles == 0)
        g_free(clock);
}

void timer_free(timer *clock)
{
    if (!clock)
        return;
    uv_close((uv_handle_t *)&clock->periodic, on_closed);
    uv_close((uv_handle_t *)&clock->hurried, on_closed);
}
