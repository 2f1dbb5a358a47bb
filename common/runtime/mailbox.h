/* A bounded queue from any thread to a libuv loop. */
#ifndef RUNTIME_MAILBOX_H
#define RUNTIME_MAILBOX_H

#include <glib.h>
#include <stdbool.h>
#include <uv.h>

typedef struct mailbox mailbox;

/* Runs on the loop, and owns the item. */
typedef void (*mailbox_handler)(void *context, void *item);

mailbox *mailbox_new(uv_loop_t *loop, size_t max_bytes, mailbox_handler handle,
                     GDestroyNotify discard, void *context);

/* Takes the item. If the mailbox is full or closed, discards it and returns false. */
bool mailbox_post(mailbox *box, void *item, size_t size);

/* From the loop, even from the handler: nothing more is handled. What is waiting is discarded now,
 * since its library may be closed before the loop runs again. Releases the maker's hold. */
void mailbox_close(mailbox *box);

/* For a thread that may still post after it is closed. */
mailbox *mailbox_hold(mailbox *box);
void mailbox_release(void *box);

#endif
