/* Five meters see each message: its topic's rate and bytes, and the broker's rate, bytes and new
 * topics. Those that trip together make one incident.
 *
 * Two surges are honest, and are excused. A topic that comes back from a silence may send what it
 * missed: see backlog.c. A device that is added brings last levels that
 * the baseline knows, each about once. */
#include "services/anomalyd/traffic/watch_private.h"

enum { MAX_ADDED_PER_LEAF = 128 };

#define SUSPICION_US (3 * SECOND_US)
#define TOGETHER_US (10 * SECOND_US)
#define PATIENCE_US (10 * SECOND_US)
#define ACCEPTANCE_US (SECOND_US * 60 * 60)
#define FIRST_ACCEPTANCE_US (60 * SECOND_US) /* of a rate that was there from the start */

typedef struct {
    meter *gauge;
    flood_measure measure;
    double floor, floor_while_learning;
} flood_test;

static bool has_familiar_leaf(const atlas_topic *topic, int64_t now_us)
{
    atlas_family *leaf = topic->families[KIN_LEAF];
    int64_t minute = now_us / (60 * SECOND_US);
    if (leaf->minute != minute) {
        leaf->minute = minute;
        leaf->added = 0;
    }
    return leaf->added++ < MIN(leaf->established, MAX_ADDED_PER_LEAF);
}

static finding *open_or_join(traffic_watch *watch, const flood_test *test)
{
    flood_watch *floods = &watch->floods;
    finding *found = findings_find(&watch->book, floods->latest);
    if (found && watch->now_us - found->opened_us < TOGETHER_US)
        return found;
    finding draft = {.key = (uint64_t)watch->now_us,
                     .kind = TRAFFIC_FLOOD,
                     .measure = test->measure,
                     .rate = meter_rate(test->gauge),
                     .usual = test->gauge->usual,
                     .seen = floods->suspects,
                     .patience_us = PATIENCE_US};
    floods->suspects = (evidence){0};
    finding *opened = findings_open(&watch->book, &draft, watch->now_us);
    if (!opened)
        return found;
    floods->latest = opened->key;
    return opened;
}

static void on_overflow(traffic_watch *watch, const flood_test *test)
{
    meter *gauge = test->gauge;
    finding *found = findings_find(&watch->book, gauge->incident);
    if (!found && !(found = open_or_join(watch, test)))
        return;
    gauge->incident = found->key;
    found->seen.last_us = watch->now_us;
    if (test->measure == found->measure && meter_rate(gauge) > found->rate) {
        found->rate = meter_rate(gauge);
        found->usual = gauge->usual;
    }
    bool was_always_so = found->opened_us - watch->first_us < SUSPICION_US;
    if (watch->now_us - gauge->first_strike_us >
        (was_always_so ? FIRST_ACCEPTANCE_US : ACCEPTANCE_US))
        meter_accept(gauge);
}

/* While the broker's total is too high, a topic at its usual level is a bystander. */
static bool is_to_blame(const atlas_topic *topic, flood_measure measure)
{
    const meter *own = measure == FLOOD_BY_SIZE ? &topic->bytes : &topic->messages;
    return measure == FLOOD_BY_TOPICS || own->strikes || own->this_second > 2 * own->usual;
}

static evidence *evidence_for(traffic_watch *watch, const meter *gauge)
{
    finding *found = findings_find(&watch->book, gauge->incident);
    if (found)
        return &found->seen;
    evidence *suspects = &watch->floods.suspects;
    if (watch->now_us - suspects->last_us > SUSPICION_US)
        evidence_clear(suspects);
    return suspects;
}

bool floods_judge(traffic_watch *watch, atlas_topic *topic, const traffic_sighting *message,
                  bool is_new)
{
    meter *totals = watch->floods.totals;
    const flood_test tests[] = {
        {&topic->messages, FLOOD_BY_RATE, 40, 5000},
        {&totals[FLOOD_BY_RATE], FLOOD_BY_RATE, 200, 5000},
        {&topic->bytes, FLOOD_BY_SIZE, 128e3, 20e6},
        {&totals[FLOOD_BY_SIZE], FLOOD_BY_SIZE, 1e6, 20e6},
        {&totals[FLOOD_BY_TOPICS], FLOOD_BY_TOPICS, 50, 5000},
    };
    int64_t now_us = watch->now_us;
    double size = (double)message->size;
    bool is_added = is_new && has_familiar_leaf(topic, now_us);
    if (is_added)
        backlog_welcome(&topic->account);
    backlog_excuse owed = backlog_take(&topic->account, topic->last_us, now_us, size);
    const double amounts[FLOOD_MEASURES] = {1, size, is_new};
    const bool excused[FLOOD_MEASURES] = {[FLOOD_BY_RATE] = owed.by_rate || is_new,
                                          [FLOOD_BY_SIZE] = owed.by_size,
                                          [FLOOD_BY_TOPICS] = is_added || !is_new};
    bool learning = watch_is_learning(watch);
    bool frozen = totals[FLOOD_BY_RATE].strikes || totals[FLOOD_BY_SIZE].strikes;
    bool suspected = false;

    for (const flood_test *test = tests; test < tests + G_N_ELEMENTS(tests); test++) {
        meter *gauge = test->gauge;
        bool overflowed =
            meter_add(gauge, now_us,
                      (meter_input){amounts[test->measure],
                                    learning ? test->floor_while_learning : test->floor,
                                    excused[test->measure], frozen});
        bool blamed =
            gauge->strikes && !excused[test->measure] && is_to_blame(topic, test->measure);
        if (blamed && !suspected)
            evidence_add(evidence_for(watch, gauge), now_us, topic->name, message->sender, 1);
        suspected |= blamed;
        if (overflowed)
            on_overflow(watch, test);
    }
    if (!suspected) {
        topic->account.messages++;
        topic->account.bytes += size;
    }
    return owed.is_hurried;
}
