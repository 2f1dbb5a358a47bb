#include "services/anomalyd/topics/cli/jury.h"

#include <ferrule/message.h>

#include "services/anomalyd/topics/list.h"

jury_opinion jury_hear(const jury *panel, const char *topic, bool apart)
{
    const synonyms *thesaurus = panel->thesaurus;
    g_autofree char *rewritten = thesaurus ? synonyms_rewrite(thesaurus, topic) : NULL;
    return (jury_opinion){thesaurus ? synonyms_judge(thesaurus, panel->baseline, topic)
                                    : topic_baseline_judge(panel->baseline, topic),
                          yardstick_measure_without(panel->stick, rewritten ? rewritten : topic,
                                                    apart ? topic : NULL)};
}

unsigned jury_objections(const jury *panel, const jury_opinion *opinion, const jury_rule *rule)
{
    unsigned found = (topic_fit_is_suspect(opinion->verdict.fit) ? TEST_USAGE : 0) |
                     (topic_verdict_is_certain(&opinion->verdict) ? TEST_CERTAIN : 0);
    for (topic_measure measure = 0; measure < MEASURES; measure++) {
        double threshold =
            yardstick_threshold(panel->stick, measure, rule->population, rule->percentile);
        if (yardstick_is_beyond(measure, opinion->measures.values[measure], threshold))
            found |= 1U << measure;
    }
    return opinion->verdict.fit == FIT_KNOWN ? 0 : found & rule->tests;
}

topic_baseline *jury_learn(const GPtrArray *names, const char *origin, ferrule_error *error)
{
    g_autoptr(topic_baseline) baseline = topic_baseline_new(TOPIC_LIST_MOST);
    for (guint index = 0; index < names->len; index++)
        if (!topic_baseline_learn(baseline, names->pdata[index])) {
            error_format(error, FERRULE_INVALID,
                         "%s: topic %u is longer than the limit of %d bytes; leave it out", origin,
                         index + 1, FERRULE_MAX_TOPIC);
            return NULL;
        }
    return g_steal_pointer(&baseline);
}
