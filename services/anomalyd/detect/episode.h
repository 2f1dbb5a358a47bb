/* Gathers findings into episodes, so that a fault which trips several detectors over many readings
 * is still one fault. */
#ifndef DETECT_EPISODE_H
#define DETECT_EPISODE_H

#include "services/anomalyd/detect/cause.h"

enum {
    EPISODE_SLOTS = 2,     /* so that an offset which stands for days hides no new fault */
    EPISODE_LATCH = 20,    /* quiet readings that end one */
    EPISODE_RIPENING = 12, /* readings for which a novelty is held back */
};

typedef struct {
    fault_cause cause; /* CAUSE_NONE once it is over */
    fault_ending ending;
    uint32_t latch; /* readings for which new findings still belong to it */
    uint32_t age;
    bool displaced; /* it lasts as long as the series' displacement */
    int64_t began_ms;
    double score;
} episode;

/* The episode that new findings belong to, or NULL. */
static inline episode *episode_latched(episode slots[EPISODE_SLOTS])
{
    if (slots[0].latch > 0)
        return &slots[0];
    return slots[1].latch > 0 ? &slots[1] : NULL;
}

/* Adds a finding to the episode that it belongs to, or starts one. */
episode *episode_record(episode slots[EPISODE_SLOTS], finding found, int64_t time_ms);

/* One reading has passed. */
void episode_age(episode *current);

/* Whether it may be announced. A mere novelty is held back for a few readings or minutes, because
 * it is often the first sign of a fault that has a better name. */
bool episode_is_ripe(const episode *current, int64_t time_ms);

#endif
