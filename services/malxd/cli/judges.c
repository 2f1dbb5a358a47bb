#include "services/malxd/cli/judges.h"

enum { MOST_HELD_BYTES = 64 << 20 };

struct judges {
    const scanner *reader;
    const pb_malware_query *query;
    GThreadPool *pool;
    GMutex lock; /* guards `held_bytes` and the verdicts */
    GCond judged;
    size_t held_bytes;
};

struct hearing {
    uint8_t *copy;
    size_t size;
    json_t *verdict;
};

static void judge(void *item, void *context)
{
    hearing *file = item;
    judges *panel = context;
    json_t *verdict = scanner_judge(panel->reader, (bytes){file->copy, file->size}, panel->query);
    g_free(file->copy);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&panel->lock);
    panel->held_bytes -= file->size;
    file->verdict = verdict;
    g_cond_signal(&panel->judged);
}

judges *judges_new(const scanner *reader, const pb_malware_query *query)
{
    judges *panel = g_new(judges, 1);
    *panel = (judges){.reader = reader, .query = query};
    g_mutex_init(&panel->lock);
    g_cond_init(&panel->judged);
    panel->pool = g_thread_pool_new(judge, panel, (int)g_get_num_processors(), FALSE, NULL);
    return panel;
}

void judges_free(judges *panel)
{
    g_thread_pool_free(panel->pool, FALSE, TRUE);
    g_cond_clear(&panel->judged);
    g_mutex_clear(&panel->lock);
    g_free(panel);
}

static void await_room(judges *panel, size_t size)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&panel->lock);
    while (panel->held_bytes + size > MOST_HELD_BYTES)
        g_cond_wait(&panel->judged, &panel->lock);
    panel->held_bytes += size;
}

hearing *judges_submit(judges *panel, bytes content)
{
    hearing *file = g_new0(hearing, 1);
    if (content.size == 0 || content.size > MOST_HELD_BYTES) { /* not worth a copy */
        file->verdict = scanner_judge(panel->reader, content, panel->query);
        return file;
    }
    await_room(panel, content.size);
    file->copy = g_memdup2(content.data, content.size);
    file->size = content.size;
    g_thread_pool_push(panel->pool, file, NULL);
    return file;
}

json_t *judges_await(judges *panel, hearing *file)
{
    g_autofree hearing *ended = file;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&panel->lock);
    while (!ended->verdict)
        g_cond_wait(&panel->judged, &panel->lock);
    return ended->verdict;
}
