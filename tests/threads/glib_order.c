/* GLib's locks are bare futexes, which ThreadSanitizer cannot see. In that build the linker sends
 * Ferrule's calls through here, where each says what it orders. cmake/Threads.cmake lists them. */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations */
#define WRAP(type, name, parameters)                                                               \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrapped_##name parameters __asm__("__wrap_" #name);                                       \
    type wrapped_##name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

/* The sanitizer's runtime has these, and its header does not. */
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

/* For a queue's own links, which GLib allocates and frees under a lock of its own. */
#define UNWATCHED(statement)                                                                       \
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);                                                 \
    statement;                                                                                     \
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__)

WRAP(void, g_mutex_lock, (GMutex * mutex))
{
    __tsan_mutex_pre_lock(mutex, 0);
    real_g_mutex_lock(mutex);
    __tsan_mutex_post_lock(mutex, 0, 0);
}

WRAP(void, g_mutex_unlock, (GMutex * mutex))
{
    __tsan_mutex_pre_unlock(mutex, 0);
    real_g_mutex_unlock(mutex);
    __tsan_mutex_post_unlock(mutex, 0);
}

WRAP(gboolean, g_cond_wait_until, (GCond * condition, GMutex *mutex, gint64 deadline))
{
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
    gboolean signalled = real_g_cond_wait_until(condition, mutex, deadline);
    __tsan_mutex_pre_lock(mutex, 0);
    __tsan_mutex_post_lock(mutex, 0, 0);
    return signalled;
}

WRAP(void, g_cond_wait, (GCond * condition, GMutex *mutex))
{
    wrapped_g_cond_wait_until(condition, mutex, g_get_monotonic_time() + G_TIME_SPAN_DAY);
}

WRAP(void, g_async_queue_push, (GAsyncQueue * queue, void *item))
{
    __tsan_release(item);
    UNWATCHED(real_g_async_queue_push(queue, item));
}

WRAP(void *, g_async_queue_try_pop, (GAsyncQueue * queue))
{
    void *item = real_g_async_queue_try_pop(queue);
    if (item)
        __tsan_acquire(item);
    return item;
}

/* GLib orders these calls itself: whoever lets go last clears a box, and interning takes a lock. */
static GMutex turn;

#define IN_TURN(statement)                                                                         \
    wrapped_g_mutex_lock(&turn);                                                                   \
    statement;                                                                                     \
    wrapped_g_mutex_unlock(&turn)

WRAP(void, g_atomic_rc_box_release_full, (void *box, GDestroyNotify clear))
{
    IN_TURN(real_g_atomic_rc_box_release_full(box, clear));
}

WRAP(char *, g_ref_string_new_intern, (const char *text))
{
    IN_TURN(char *interned = real_g_ref_string_new_intern(text));
    return interned;
}

/* A task comes after its push, and before the pool's end, but in no order with other tasks. */
typedef struct {
    GFunc work;
    void *context;
} pool_plan;

static void run_task(void *task, void *context)
{
    pool_plan *plan = context;
    __tsan_acquire(task);
    plan->work(task, plan->context);
    __tsan_release(plan);
}

WRAP(GThreadPool *, g_thread_pool_new,
     (GFunc work, void *context, int threads, gboolean exclusive, GError **error))
{
    pool_plan *plan = g_memdup2(&(pool_plan){work, context}, sizeof *plan);
    UNWATCHED(GThreadPool *pool =
                  real_g_thread_pool_new(run_task, plan, threads, exclusive, error));
    return pool;
}

WRAP(gboolean, g_thread_pool_push, (GThreadPool * pool, void *task, GError **error))
{
    __tsan_release(task);
    UNWATCHED(gboolean pushed = real_g_thread_pool_push(pool, task, error));
    return pushed;
}

WRAP(void, g_thread_pool_free, (GThreadPool * pool, gboolean at_once, gboolean wait))
{
    UNWATCHED(g_autofree pool_plan *plan = pool->user_data);
    UNWATCHED(real_g_thread_pool_free(pool, at_once, wait));
    __tsan_acquire(plan);
}
