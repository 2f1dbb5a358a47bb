/* Each new topic's name, held against those in the baseline. */
#include "services/anomalyd/traffic/watch_private.h"

#define TOGETHER_US (5 * SECOND_US)
#define PATIENCE_US (SECOND_US * 10 * 60)

enum { NEAREST_BYTES = 200 };

/* The paper's measures miss too much to decide the matter, but they show how far off the name is.
 */
static char *explain(topic_baseline *names, const char *name, const topic_verdict *verdict)
{
    yardstick *stick = topic_baseline_yardstick(names);
    topic_measures found = yardstick_measure(stick, name);
    g_autofree char *nearest = g_strndup(found.nearest ? found.nearest : "none", NEAREST_BYTES);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s (nearest known: %s", verdict->reason, nearest);
    for (topic_measure measure = 0; measure < MEASURES; measure++)
        g_string_append_printf(
            text, "; %s %.3g, limit %.3g", topic_measure_name(measure), found.values[measure],
            yardstick_threshold(stick, measure, AMONG_PAIRS, YARDSTICK_PERCENTILE));
    return g_string_free(g_string_append_c(text, ')'), FALSE);
}

bool counterfeits_judge(traffic_watch *watch, const atlas_topic *topic, const char *sender)
{
    topic_verdict verdict = topic_baseline_judge(watch->known.names, topic->name);
    if (!topic_verdict_is_certain(&verdict))
        return false;
    finding *latest = findings_find(&watch->book, watch->latest_counterfeit);
    if (latest && watch->now_us - latest->opened_us < TOGETHER_US) {
        evidence_add(&latest->seen, watch->now_us, topic->name, sender, 1);
    } else if (findings_admit(&watch->book, TRAFFIC_COUNTERFEIT)) {
        finding draft = {.key = watch->latest_counterfeit = topic->key + TRAFFIC_COUNTERFEIT,
                         .kind = TRAFFIC_COUNTERFEIT,
                         .detail = explain(watch->known.names, topic->name, &verdict),
                         .patience_us = PATIENCE_US};
        evidence_add(&draft.seen, watch->now_us, topic->name, sender, 1);
        findings_open(&watch->book, &draft, watch->now_us);
    }
    return true;
}
