/* Each new topic's name, held against those in the baseline. */
#include "services/anomalyd/traffic/watch_private.h"

#define TOGETHER_US (5 * SECOND_US)
#define PATIENCE_US (SECOND_US * 10 * 60)
#define ACQUAINTANCE_US (SECOND_US * 60 * 60)

enum { NEAREST_BYTES = 200, KNOWN_PER_NEWCOMER = 4 };

const char *const traffic_names_choices[] = {"certain", "suspect", "cosine", "none", NULL};

/* At first, most honest names are unlike the few that are known. */
static bool knows_names(traffic_watch *watch)
{
    const atlas *known = &watch->known;
    watch->knows_names |= watch->now_us - watch->first_us > ACQUAINTANCE_US ||
                          known->baseline.length >= KNOWN_PER_NEWCOMER * known->newcomers.length;
    return watch->knows_names;
}

/* The thesaurus is made afresh only once the baseline has grown by a sixteenth. */
static bool is_synonym(traffic_watch *watch, const char *name)
{
    const topic_baseline *names = watch->known.names;
    size_t count = topic_baseline_count(names);
    if (!watch->options.meanings)
        return false;
    if (!watch->thesaurus || count > watch->thesaurus_names + watch->thesaurus_names / 16) {
        g_autoptr(GPtrArray) all = topic_baseline_names(names);
        g_clear_pointer(&watch->thesaurus, synonyms_free);
        watch->thesaurus = synonyms_new(word_embedder_of_vectors(watch->options.meanings), all,
                                        SYNONYMS_LEAST_COSINE);
        watch->thesaurus_names = count;
    }
    return synonyms_judge(watch->thesaurus, names, name).fit == FIT_SYNONYM;
}

/* The four classic measures show how far off the name is. */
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

static bool fails_test(traffic_watch *watch, const char *name, topic_verdict *verdict)
{
    traffic_names test = watch->options.names;
    if (test == TRAFFIC_NAMES_NONE || !(knows_names(watch) || verdict->fit == FIT_CASE_TWIN))
        return false;
    if (test == TRAFFIC_NAMES_SUSPECT)
        return topic_fit_is_suspect(verdict->fit);
    if (test != TRAFFIC_NAMES_COSINE)
        return topic_verdict_is_certain(verdict);
    yardstick *stick = topic_baseline_yardstick(watch->known.names);
    verdict->reason = "fails the cosine test";
    return yardstick_is_beyond(
        MEASURE_COSINE, yardstick_measure(stick, name).values[MEASURE_COSINE],
        yardstick_threshold(stick, MEASURE_COSINE, AMONG_PAIRS, YARDSTICK_PERCENTILE));
}

bool counterfeits_judge(traffic_watch *watch, const atlas_topic *topic, const char *sender)
{
    topic_verdict verdict = topic_baseline_judge(watch->known.names, topic->name);
    if (!fails_test(watch, topic->name, &verdict) || is_synonym(watch, topic->name))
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
