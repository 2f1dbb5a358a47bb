#include "services/anomalyd/traffic/capture/publications.h"

#include "common/sdk/core/topic.h"

enum { SLOTS = 1 << 20, PUBLISHED = 1, TENURE_SECONDS = 10 };

typedef struct {
    uint32_t source; /* 0, PUBLISHED, or a hash of the subscriber that speaks for it */
    uint32_t heard_s;
} voice;

/* By a hash of the broker and topic. Those that collide cost some deliveries, and never a client's
 * own publication. */
struct publications {
    voice slots[SLOTS];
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
    voice *slot = &sources->slots[(g_str_hash(topic) + g_str_hash(event->broker)) % SLOTS];
    if (event->from_client) {
        slot->source = PUBLISHED;
        return true;
    }
    if (slot->source == PUBLISHED || event->packet.retain || event->packet.duplicate)
        return false;
    uint32_t subscriber = g_str_hash(event->client) | 2;
    uint32_t now_s = (uint32_t)(event->time_us / G_USEC_PER_SEC);
    if (slot->source && slot->source != subscriber && now_s - slot->heard_s <= TENURE_SECONDS)
        return false;
    *slot = (voice){subscriber, now_s};
    return true;
}
