/* Each new topic's name, held against those in the baseline. */
#include "services/anomalyd/traffic/watch_private.h"

#define TOGETHER_US (5 * SECOND_US)
#define PATIENCE_US (SECOND_US * 10 * 60)
#define ACQUAINTANCE_US (SECOND_US * 60 * 60)

enum { NEAREST_BYTES = 200, KNOWN_PER_NEWCOMER = 4, GARBLED_IN_A_RUN = 8 };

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
static char *explain(topic_baseline *names, const char *name, const topic_verdict *verdict,
                     bool in_run)
{
    yardstick *stick = topic_baseline_yardstick(names);
    topic_measures found = yardstick_measure(stick, name);
    g_autofree char *nearest = g_strndup(found.nearest ? found.nearest : "none", NEAREST_BYTES);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s%s (nearest known: %s", verdict->reason,
                    in_run ? ", and most of the latest new names look garbled too" : "", nearest);
    for (topic_measure measure = 0; measure < MEASURES; measure++)
        g_string_append_printf(
            text, "; %s %.3g, limit %.3g", topic_measure_name(measure), found.values[measure],
            yardstick_threshold(stick, measure, AMONG_PAIRS, YARDSTICK_PERCENTILE));
    return g_string_free(g_string_append_c(text, ')'), FALSE);
}

/* An honest name sometimes looks garbled, but a channel needs many names, and most of them do. So
 * garbled names are certain once they are most of what is new. A new device's topics all leave the
 * known ones at one place, and count once. Siblings do not count, so they cannot thin out a run. */
static bool extends_a_run(traffic_watch *watch, const char *name, topic_fit fit)
{
    if (fit != FIT_PLAUSIBLE && fit != FIT_COUNTERFEIT)
        return false;
    novelty_watch *seen = &watch->novelties;
    uint64_t branch = topic_baseline_branch(watch->known.names, name);
    unsigned garbled = 0;
    for (size_t i = 0; i < NOVELTY_WINDOW; i++)
        if (seen->latest[i].branch == branch)
            return false;
    size_t slot = seen->count++ % NOVELTY_WINDOW;
    seen->latest[slot].branch = branch;
    seen->latest[slot].is_garbled = fit == FIT_COUNTERFEIT;
    for (size_t i = 0; i < NOVELTY_WINDOW; i++)
        garbled += seen->latest[i].is_garbled;
    return fit == FIT_COUNTERFEIT && garbled >= GARBLED_IN_A_RUN;
}

static bool fails_test(traffic_watch *watch, const char *name, topic_verdict *verdict)
{
    traffic_names test = watch->options.names;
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
    if (watch->options.names == TRAFFIC_NAMES_NONE)
        return false;
    topic_verdict verdict = topic_baseline_judge(watch->known.names, topic->name);
    if (!knows_names(watch) && verdict.fit != FIT_CASE_TWIN)
        return false;
    bool fails = fails_test(watch, topic->name, &verdict);
    if ((fails || verdict.fit == FIT_COUNTERFEIT) && is_synonym(watch, topic->name))
        return false;
    bool in_run = watch->options.names <= TRAFFIC_NAMES_CERTAIN &&
                  extends_a_run(watch, topic->name, verdict.fit);
    if (!fails && !in_run)
        return false;
    finding *latest = findings_find(&watch->book, watch->latest_counterfeit);
    if (latest && (in_run || watch->now_us - latest->opened_us < TOGETHER_US)) {
        evidence_add(&latest->seen, watch->now_us, topic->name, sender, 1);
    } else if (findings_admit(&watch->book, TRAFFIC_COUNTERFEIT)) {
        finding draft = {.key = watch->latest_counterfeit = topic->key + TRAFFIC_COUNTERFEIT,
                         .kind = TRAFFIC_COUNTERFEIT,
                         .detail = explain(watch->known.names, topic->name, &verdict, in_run),
                         .patience_us = PATIENCE_US};
        evidence_add(&draft.seen, watch->now_us, topic->name, sender, 1);
        findings_open(&watch->book, &draft, watch->now_us);
    }
    return true;
}
