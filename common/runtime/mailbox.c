#include "common/runtime/mailbox.h"

struct mailbox {
    uv_async_t wake;
    mailbox_handler handle;
    GDestroyNotify discard;
    void *context;
    size_t max_bytes;

    GMutex lock;
    GQueue items;
    size_t bytes;
    bool closed;
};

static void deliver(uv_async_t *wake)
{
    mailbox *box = wake->data;
    g_mutex_lock(&box->lock);
    GQueue items = box->items;
    g_queue_init(&box->items);
    box->bytes = 0;
    g_mutex_unlock(&box->lock);

    while (items.length && !box->closed)
        box->handle(box->context, g_queue_pop_head(&items));
    g_queue_clear_full(&items, box->discard);
}

mailbox *mailbox_new(uv_loop_t *loop, size_t max_bytes, mailbox_handler handle,
                     GDestroyNotify discard, void *context)
{
    mailbox *box = g_atomic_rc_box_new(mailbox);
    *box =
        (mailbox){.handle = handle, .discard = discard, .context = context, .max_bytes = max_bytes};
    g_mutex_init(&box->lock);
    uv_async_init(loop, &box->wake, deliver);
    box->wake.data = box;
    return box;
}

bool mailbox_post(mailbox *box, void *item, size_t size)
{
    enum { OVERHEAD = 256 };
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&box->lock);
    if (box->closed || box->bytes >= box->max_bytes) {
        box->discard(item);
        return false;
    }
    box->bytes += size + OVERHEAD;
    g_queue_push_tail(&box->items, item);
    uv_async_send(&box->wake);
    return true;
}

static void clear(void *data)
{
    mailbox *box = data;
    g_mutex_clear(&box->lock);
}

mailbox *mailbox_hold(mailbox *box)
{
    return g_atomic_rc_box_acquire(box);
}

void mailbox_release(void *box)
{
    g_atomic_rc_box_release_full(box, clear);
}

static void on_closed(uv_handle_t *wake)
{
    mailbox_release(wake->data);
}

void mailbox_close(mailbox *box)
{
    g_mutex_lock(&box->lock);
    box->closed = true;
    g_queue_clear_full(&box->items, box->discard);
    g_mutex_unlock(&box->lock);
    uv_close((uv_handle_t *)&box->wake, on_closed);
}
