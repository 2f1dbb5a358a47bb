#include "services/anomalyd/traffic/watch_private.h"

/* A newcomer joins the baseline once it is heard from after this long. */
#define PROBATION_US (10 * SECOND_US)
#define TAINTED_PROBATION_US (SECOND_US * 60 * 60)
#define BURST_PATIENCE_US (30 * SECOND_US)

traffic_watch *traffic_watch_new(const traffic_options *options)
{
    traffic_watch *watch = g_new0(traffic_watch, 1);
    watch->options = *options;
    if (!options->learn_seconds)
        watch->options.learn_seconds = TRAFFIC_DEFAULT_LEARN_SECONDS;
    atlas_init(&watch->known, options->max_topics ? options->max_topics : TRAFFIC_DEFAULT_TOPICS);
    findings_init(&watch->book, &watch->options);
    return watch;
}

void traffic_watch_free(traffic_watch *watch)
{
    if (!watch)
        return;
    evidence_clear(&watch->denied_joins.suspects);
    evidence_clear(&watch->refused_frames.suspects);
    evidence_clear(&watch->floods.suspects);
    g_clear_pointer(&watch->thesaurus, synonyms_free);
    findings_clear(&watch->book);
    atlas_clear(&watch->known);
    g_free(watch);
}

static int64_t own_time(const traffic_watch *watch, int64_t time_us)
{
    return MIN(CLAMP(time_us, 1, WATCH_LATEST_US) + watch->book.set_back_us, WATCH_LATEST_US);
}

/* A small step back is only messages out of order. */
static void set_clock(traffic_watch *watch, int64_t time_us)
{
    int64_t now_us = own_time(watch, time_us);
    if (now_us < watch->now_us - SECOND_US)
        watch->book.set_back_us += watch->now_us - now_us;
    watch->now_us = MAX(watch->now_us, now_us);
    if (watch->now_us - watch->swept_us >= SECOND_US) {
        watch->swept_us = watch->now_us;
        findings_close_quiet(&watch->book, watch->now_us);
    }
}

static bool has_served_probation(const traffic_watch *watch, const atlas_topic *topic)
{
    if (watch->floods.totals[FLOOD_BY_TOPICS].strikes)
        return false;
    return watch->now_us - topic->first_us >=
           (topic->tainted ? TAINTED_PROBATION_US : PROBATION_US);
}

void traffic_watch_see(traffic_watch *watch, const traffic_sighting *message)
{
    set_clock(watch, message->time_us);
    if (watch->messages++ == 0)
        watch->first_us = watch->now_us;
    atlas *known = &watch->known;
    atlas_topic *topic = atlas_find(known, message->topic);
    bool is_new = !topic;
    if (is_new)
        topic = atlas_add(known, message->topic, watch->now_us);
    topic->sender = message->sender ? g_str_hash(message->sender) : 0;

    bool is_hurried = floods_judge(watch, topic, message, is_new);
    if (is_new)
        topic->tainted = watch->floods.totals[FLOOD_BY_TOPICS].strikes ||
                         counterfeits_judge(watch, topic, message->sender);
    atlas_touch(known, topic, watch->now_us);
    channels_judge(watch, topic, message->sender, is_hurried);
    if (!topic->established && has_served_probation(watch, topic))
        atlas_establish(known, topic, watch->now_us);
}

/* A bucket that leaks faster than stray refusals fill it: a revoked device knocks once a minute. */
void traffic_watch_refuse(traffic_watch *watch, const traffic_refusal *refusal)
{
    bool of_joins = refusal->kind == TRAFFIC_DENIED_JOINS;
    const double depth = of_joins ? 10 : 20, leak_per_second = of_joins ? 0.25 : 1;
    burst_watch *burst = of_joins ? &watch->denied_joins : &watch->refused_frames;
    set_clock(watch, refusal->time_us);
    double leaked = leak_per_second * (double)(watch->now_us - burst->added_us) / SECOND_US;
    if (leaked >= burst->level)
        evidence_clear(&burst->suspects);
    burst->level = MIN(MAX(burst->level - leaked, 0) + refusal->count, depth);
    burst->added_us = watch->now_us;

    finding *found = findings_find(&watch->book, refusal->kind);
    if (found && burst->level < depth)
        return;
    evidence *seen = found ? &found->seen : &burst->suspects;
    evidence_add(seen, watch->now_us, refusal->topic, refusal->sender, refusal->count);
    tally_add(&seen->notes, refusal->reason, refusal->count);
    if (found || burst->level < depth)
        return;
    finding draft = {.key = refusal->kind,
                     .kind = refusal->kind,
                     .seen = *seen,
                     .patience_us = BURST_PATIENCE_US};
    *seen = (evidence){0};
    findings_open(&watch->book, &draft, watch->now_us);
}

void traffic_watch_advance(traffic_watch *watch, int64_t time_us)
{
    findings_close_quiet(&watch->book, own_time(watch, time_us));
}

traffic_totals traffic_watch_totals(const traffic_watch *watch)
{
    return (traffic_totals){.messages = watch->messages,
                            .baseline_topics = watch->known.baseline.length,
                            .newcomer_topics = watch->known.newcomers.length,
                            .forgotten_topics = watch->known.forgotten,
                            .open_incidents = g_hash_table_size(watch->book.open),
                            .withheld_incidents = watch->book.withheld,
                            .learning = watch->messages && watch_is_learning(watch)};
}
