/* Covert channels in the choice of topic, and in timing.
 *
 * No honest device keeps changing the case of its topic, so a few such changes are enough. But
 * honest topics do differ only by an id, and take turns at random. What marks a channel is that the
 * twins share one clock: neither is regular, yet merged they tick evenly, and which of them ticks
 * follows no pattern. */
#include <math.h>

#include "services/anomalyd/traffic/watch_private.h"

enum {
    CASE_SWITCHES = 6, /* in 32 messages */
    WINDOW = 30,       /* messages, of both twins together */
    LEAST_TURNS = 5,   /* in the window: messages of each twin, switches, and repeats */
    WORD_BITS = 4,
    LEAST_VARIETY = 6,
    RECENT_GAPS = 6,
    SUSPECTED_MESSAGES = 8,
    FREE_CANDIDATES = 2,
    MAX_CANDIDATES = 64,
    CANDIDATE_COST_US = 100,
    PATIENCE_GAPS = 64,
};

#define LEAST_PATIENCE_US (60 * SECOND_US)

/* Two Poisson sources tick this evenly in one window of 10^11. */
static const double MAX_VARIATION = 0.3;
static const double SHORTEST_GAP = 0.2, LONGEST_GAP = 4, MAX_REPEAT_DELAY = 1.3; /* in mean gaps */

/* The latest messages of two topics together, newest first. */
typedef struct {
    int64_t times_us[ATLAS_HISTORY];
    uint64_t bits; /* bit n: message n was the other topic's */
    unsigned count;
} merged;

static double gap_at(const merged *both, unsigned index)
{
    return (double)(both->times_us[index] - both->times_us[index + 1]);
}

/* If `even`, it gives up at the first gap that is far from the first, as it nearly always does. */
static void merge(const atlas_topic *one, const atlas_topic *other, unsigned wanted, bool even,
                  merged *both)
{
    size_t taken[2] = {0};
    both->bits = both->count = 0;
    for (; both->count < wanted; both->count++) {
        int64_t next_us[2] = {taken[0] < atlas_depth(one) ? atlas_time(one, taken[0]) : INT64_MIN,
                              taken[1] < atlas_depth(other) ? atlas_time(other, taken[1])
                                                            : INT64_MIN};
        bool bit = next_us[1] > next_us[0];
        if (next_us[bit] == INT64_MIN)
            return;
        taken[bit]++;
        both->times_us[both->count] = next_us[bit];
        both->bits |= (uint64_t)bit << both->count;
        if (!even || both->count < 2)
            continue;
        double gap = gap_at(both, both->count - 1), first = gap_at(both, 0);
        if (gap > LONGEST_GAP * first || first > LONGEST_GAP * gap)
            return;
    }
}

static double mean_gap(const merged *both, unsigned gaps)
{
    return (double)(both->times_us[0] - both->times_us[gaps]) / gaps;
}

/* Independent sensors out of step can also tick evenly for a while, but when one of them goes twice
 * running, that gap is a long one. */
static bool shares_a_clock(const merged *both)
{
    enum { GAPS = WINDOW - 1 };
    int others = __builtin_popcountll(both->bits);
    if (both->count < WINDOW || MIN(others, WINDOW - others) < LEAST_TURNS ||
        rhythm_variety(both->bits, WINDOW, WORD_BITS) < LEAST_VARIETY)
        return false;
    double mean = mean_gap(both, GAPS), squares = 0, sums[2] = {0};
    unsigned counts[2] = {0};
    for (unsigned i = 0; i < GAPS; i++) {
        double gap = gap_at(both, i);
        bool switched = (both->bits >> i ^ both->bits >> (i + 1)) & 1;
        if (gap <= SHORTEST_GAP * mean)
            return false;
        squares += (gap - mean) * (gap - mean);
        sums[switched] += gap;
        counts[switched]++;
    }
    return MIN(counts[0], counts[1]) >= LEAST_TURNS &&
           sqrt(squares / GAPS) < MAX_VARIATION * mean &&
           sums[0] / counts[0] < MAX_REPEAT_DELAY * sums[1] / counts[1];
}

typedef struct {
    traffic_kind kind;
    uint64_t key;
    const atlas_topic *topic, *twin; /* the twin may be NULL */
    const char *sender;
    double gap_us;
    unsigned messages; /* that showed it */
} channel;

static void report(traffic_watch *watch, const channel *seen)
{
    finding draft = {.key = seen->key + seen->kind, .kind = seen->kind};
    finding *found = findings_find(&watch->book, draft.key), *target = found ? found : &draft;
    double gap_us = MAX(seen->gap_us, 1);
    evidence_add(&target->seen, watch->now_us, seen->topic->name, seen->sender, 1);
    tally_add(&target->seen.topics, seen->twin ? seen->twin->name : NULL, 1);
    target->rate = SECOND_US / gap_us;
    target->patience_us = MAX(LEAST_PATIENCE_US, (int64_t)MIN(PATIENCE_GAPS * gap_us, 1e13));
    if (found)
        return;
    draft.seen.messages = seen->messages;
    draft.seen.began_us -= (int64_t)(gap_us * (seen->messages - 1));
    findings_open(&watch->book, &draft, watch->now_us);
}

/* Two devices that each keep their own spelling are only a muddle. */
static void judge_case(traffic_watch *watch, atlas_topic *topic, const char *sender)
{
    atlas_family *family = topic->families[KIN_SPELLING];
    const atlas_topic *before = family->latest;
    bool switched = before && before != topic && before->sender == topic->sender;
    family->latest = topic;
    family->switches = family->switches << 1 | switched;
    if (!switched || __builtin_popcount(family->switches) < CASE_SWITCHES)
        return;
    merged both = {0};
    merge(topic, before, ATLAS_HISTORY - (unsigned)__builtin_clz(family->switches), false, &both);
    if (both.count > 1)
        report(watch, &(channel){TRAFFIC_CASE_CHANNEL, family->key, topic, before, sender,
                                 mean_gap(&both, both.count - 1), both.count});
}

/* Half of a channel has uneven gaps, but none that is very short. That spares periodic topics, and
 * most of the random ones, the search for a twin. */
static bool could_be_half(const atlas_topic *topic)
{
    size_t gaps = MIN(atlas_depth(topic) - 1, RECENT_GAPS);
    int64_t shortest_us = INT64_MAX, longest_us = 0;
    for (size_t i = 0; i < gaps; i++) {
        int64_t gap_us = atlas_time(topic, i) - atlas_time(topic, i + 1);
        shortest_us = MIN(shortest_us, gap_us);
        longest_us = MAX(longest_us, gap_us);
    }
    return gaps > 1 && longest_us / 3 > shortest_us / 2 && longest_us / 16 < shortest_us;
}

/* A busy broker can have thousands of irregular siblings. So those heard last are always tried,
 * which is enough in a small family, and the others 10,000 times a second in all. */
static int candidates_allowed(traffic_watch *watch, const GQueue *suspects)
{
    int wanted = (int)MIN(suspects->length - 1, MAX_CANDIDATES);
    if (wanted <= FREE_CANDIDATES || watch->searched_us > watch->now_us)
        return FREE_CANDIDATES;
    watch->searched_us =
        MAX(watch->searched_us, watch->now_us - SECOND_US) + (int64_t)wanted * CANDIDATE_COST_US;
    return wanted;
}

static void find_twin(traffic_watch *watch, atlas_topic *topic, atlas_kin kin, const char *sender)
{
    GQueue *suspects = &topic->families[kin]->suspects;
    GList *own = &topic->suspicions[kin];
    if (own->data)
        g_queue_unlink(suspects, own);
    own->data = topic;
    g_queue_push_head_link(suspects, own);
    const GList *link = own->next;
    merged both = {0};
    for (int left = candidates_allowed(watch, suspects); link && left; link = link->next, left--) {
        const atlas_topic *twin = link->data;
        merge(topic, twin, WINDOW, true, &both);
        if (!shares_a_clock(&both))
            continue;
        const atlas_family *spelling = topic->families[KIN_SPELLING];
        bool by_case = spelling == twin->families[KIN_SPELLING];
        report(watch, &(channel){by_case ? TRAFFIC_CASE_CHANNEL : TRAFFIC_SUFFIX_CHANNEL,
                                 by_case ? spelling->key : topic->key ^ twin->key, topic, twin,
                                 sender, mean_gap(&both, WINDOW - 1), WINDOW});
        return;
    }
}

void channels_judge(traffic_watch *watch, atlas_topic *topic, const char *sender, bool is_hurried)
{
    judge_case(watch, topic, sender);
    if (topic->seen < 2 || is_hurried)
        return;
    if (could_be_half(topic))
        topic->suspected_for = SUSPECTED_MESSAGES;
    if (topic->suspected_for) {
        topic->suspected_for--;
        find_twin(watch, topic, KIN_STEM, sender);
        if (topic->families[KIN_SPELLING] != topic->families[KIN_STEM])
            find_twin(watch, topic, KIN_SPELLING, sender);
    }
    rhythm *pace = &topic->pace;
    if (rhythm_add(pace, (double)(atlas_time(topic, 0) - atlas_time(topic, 1))))
        report(watch, &(channel){TRAFFIC_TIMING_CHANNEL, topic->key, topic, NULL, sender,
                                 rhythm_mean_gap(pace), pace->counts[0] + pace->counts[1]});
}
