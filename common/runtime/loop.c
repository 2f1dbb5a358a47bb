#include "common/runtime/loop.h"

static void on_signal(uv_signal_t *handle, int number G_GNUC_UNUSED)
{
    event_loop_stop(handle->loop->data);
}

event_loop *event_loop_new(void)
{
    event_loop *loop = g_new0(event_loop, 1);
    uv_loop_init(&loop->uv);
    loop->uv.data = loop;
    uv_signal_init(&loop->uv, &loop->terminate);
    uv_signal_init(&loop->uv, &loop->interrupt);
    uv_signal_start(&loop->terminate, on_signal, SIGTERM);
    uv_signal_start(&loop->interrupt, on_signal, SIGINT);
    return loop;
}

void event_loop_run(event_loop *loop)
{
    if (!loop->stopped)
        uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void event_loop_stop(event_loop *loop)
{
    loop->stopped = true;
    uv_stop(&loop->uv);
}

void event_loop_free(event_loop *loop)
{
    uv_close((uv_handle_t *)&loop->terminate, NULL);
    uv_close((uv_handle_t *)&loop->interrupt, NULL);
    while (uv_run(&loop->uv, UV_RUN_DEFAULT))
        continue; /* a stop that was still pending ends the first run early */
    uv_loop_close(&loop->uv);
    g_free(loop);
}
