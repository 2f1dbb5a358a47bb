#include "services/anomalyd/detect/episode.h"

#include "services/anomalyd/detect/profile.h"

/* Whether later evidence names a fault better than its first sign did. */
static bool names_better(const episode *current, fault_cause cause)
{
    fault_kind was = cause_kind(current->cause), now = cause_kind(cause);
    if (was == FAULT_PATTERN)
        return now != FAULT_PATTERN;
    if (now == FAULT_STUCK || (cause == CAUSE_RAMP && current->cause == CAUSE_LEVEL_SHIFT))
        return true;
    /* An outlier or a spike would be over by now. */
    return (was == FAULT_OUTLIER || was == FAULT_SPIKE) && current->age > 2 * PROFILE_LOOKAHEAD &&
           (now == FAULT_NOISE || cause_moves_level(cause));
}

episode *episode_record(episode slots[EPISODE_SLOTS], finding found, int64_t time_ms)
{
    episode *current = episode_latched(slots);
    for (size_t index = 0; !current && index < EPISODE_SLOTS; index++)
        if (found.cause == CAUSE_RELATION && slots[index].cause) /* an offset breaks relations */
            current = &slots[index];
    if (!current)
        current = &slots[slots[0].cause ? 1 : 0];
    if (!current->cause)
        *current = (episode){.cause = found.cause, .began_ms = time_ms};
    else if (names_better(current, found.cause))
        current->cause = found.cause;
    current->score = MAX(current->score, found.score);
    current->latch = EPISODE_LATCH;
    return current;
}

void episode_age(episode *current)
{
    current->age += current->age < UINT32_MAX;
    current->latch -= current->latch > 0;
    if (current->latch == 0 && !current->displaced)
        current->cause = CAUSE_NONE;
}

bool episode_is_ripe(const episode *current, int64_t time_ms)
{
    const double longest_wait_ms = 10 * 60000;
    return cause_kind(current->cause) != FAULT_PATTERN || current->age >= EPISODE_RIPENING ||
           (double)time_ms - (double)current->began_ms > longest_wait_ms;
}
