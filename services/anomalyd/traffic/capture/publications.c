#include "services/anomalyd/traffic/capture/publications.h"

#include "common/sdk/core/topic.h"

enum { SLOTS = 1 << 20, PUBLISHED = 1 };

/* By a hash of the topic: 0, PUBLISHED, or a hash of the subscriber that speaks for it. Topics that
 * collide cost some deliveries, and never a client's own publication. */
struct publications {
    uint32_t source[SLOTS];
};

publications *publications_new(void)
{
    return g_new0(publications, 1);
}

void publications_free(publications *sources)
{
    g_free(sources);
}

bool publications_admit(publications *sources, const capture_event *event)
{
    const char *topic = event->topic;
    if (!topic || !*topic || topic_is_internal(topic) || g_str_has_prefix(topic, "$SYS/"))
        return false;
    uint32_t *source = &sources->source[g_str_hash(topic) % SLOTS];
    if (event->from_client) {
        *source = PUBLISHED;
        return true;
    }
    if (event->packet.retain || event->packet.duplicate)
        return false;
    uint32_t subscriber = g_str_hash(event->client) | 2;
    if (!*source)
        *source = subscriber;
    return *source == subscriber;
}
