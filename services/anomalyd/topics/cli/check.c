/* ferrule topics check */
#include <math.h>

#include "common/runtime/command.h"
#include "services/anomalyd/topics/cli/commands.h"
#include "services/anomalyd/topics/cli/jury.h"
#include "services/anomalyd/topics/cli/meaning.h"
#include "services/anomalyd/topics/list.h"

typedef struct {
    char *known, *tests, **topics;
    gboolean neighbours, all;
    jury_rule rule;
    meaning source;
} request;

static const char *test_name(unsigned bit)
{
    return bit < MEASURES ? topic_measure_name(bit) : 1U << bit == TEST_USAGE ? "usage" : "certain";
}

static unsigned test_named(const char *name)
{
    for (unsigned bit = 0; 1U << bit <= TEST_CERTAIN; bit++)
        if (strcmp(test_name(bit), name) == 0)
            return 1U << bit;
    return 0;
}

static bool read_rule(request *asked, ferrule_error *error)
{
    g_auto(GStrv) names =
        g_strsplit(asked->tests && *asked->tests ? asked->tests : "usage", ",", -1);
    for (char **name = names; *name; name++) {
        if (!test_named(*name))
            return error_set(error, FERRULE_INVALID,
                             "there is no test \"%s\"; give usage, certain, cosine, levenshtein, "
                             "entropy or compressibility",
                             *name);
        asked->rule.tests |= test_named(*name);
    }
    asked->rule.population = asked->neighbours ? AMONG_NEIGHBOURS : AMONG_PAIRS;
    return (asked->rule.percentile >= 0 && asked->rule.percentile <= 100) ||
           error_set(error, FERRULE_INVALID, "--percentile must be from 0 to 100");
}

static GPtrArray *read_candidates(const request *asked, const char *path, ferrule_error *error)
{
    if (path ? asked->topics != NULL : !asked->topics || !asked->known) {
        error_format(error, FERRULE_INVALID, "give a file of topics, or else --topic and --known");
        return NULL;
    }
    if (path)
        return topic_list_read(path, error);
    GPtrArray *topics = g_ptr_array_new();
    for (char **topic = asked->topics; *topic; topic++)
        g_ptr_array_add(topics, *topic);
    return topics;
}

static json_t *rounded(double value)
{
    return isnan(value) ? json_null() : json_real(round(value * 1e6) / 1e6);
}

static json_t *describe(const jury *panel, const jury_rule *rule, const char *topic,
                        const jury_opinion *opinion)
{
    const topic_verdict *verdict = &opinion->verdict;
    jury_rule every = {~0U, rule->population, rule->percentile};
    unsigned objections = jury_objections(panel, opinion, &every);
    json_t *result =
        json_pack("{ss sb ss so sb ss so? ss?}", "topic", topic, "suspect",
                  (objections & rule->tests) != 0, "verdict", topic_fit_name(verdict->fit), "score",
                  rounded(verdict->fit == FIT_UNDETERMINED ? NAN : verdict->score), "certain",
                  (objections & TEST_CERTAIN) != 0, "reason", verdict->reason, "level",
                  verdict->level ? json_integer((json_int_t)verdict->level) : NULL, "nearest",
                  opinion->measures.nearest);
    for (topic_measure measure = 0; measure < MEASURES; measure++) {
        double threshold =
            yardstick_threshold(panel->stick, measure, rule->population, rule->percentile);
        json_object_set_new(result, topic_measure_name(measure),
                            json_pack("{so so sb}", "value",
                                      rounded(opinion->measures.values[measure]), "threshold",
                                      rounded(threshold), "beyond", objections >> measure & 1));
    }
    return result;
}

static void explain(const char *topic, const jury_opinion *opinion, unsigned objections)
{
    const topic_verdict *verdict = &opinion->verdict;
    const double *values = opinion->measures.values;
    g_autoptr(GString) why = g_string_new(verdict->reason);
    if (verdict->level)
        g_string_append_printf(why, " (level %zu)", verdict->level);
    for (topic_measure measure = 0; measure < MEASURES; measure++)
        if (objections >> measure & 1)
            g_string_append_printf(why, "; %s of %.3g is beyond its threshold",
                                   topic_measure_name(measure), values[measure]);
    bool by_measure = objections && !topic_fit_is_suspect(verdict->fit);
    command_say("%-12s %s", by_measure ? "outlier" : topic_fit_name(verdict->fit), topic);
    if (verdict->fit == FIT_KNOWN)
        return;
    command_say("%12s %s", "", why->str);
    if (opinion->measures.nearest)
        command_say("%12s nearest: %s (cosine %.2f, edits %.0f)", "", opinion->measures.nearest,
                    values[MEASURE_COSINE], values[MEASURE_LEVENSHTEIN]);
}

/* With no list of known names, each is held out of the baseline for its own turn. */
static jury_opinion hear(const jury *panel, const char *topic, bool held_out)
{
    if (held_out)
        topic_baseline_forget(panel->baseline, topic);
    jury_opinion opinion = jury_hear(panel, topic, held_out);
    if (held_out)
        topic_baseline_learn(panel->baseline, topic);
    return opinion;
}

static bool check_all(command_line *line, const request *asked, const jury *panel,
                      const GPtrArray *topics, ferrule_error *error)
{
    size_t suspect = 0, undetermined = 0;
    for (guint index = 0; index < topics->len; index++) {
        const char *topic = topics->pdata[index];
        jury_opinion opinion = hear(panel, topic, !asked->known);
        unsigned objections = jury_objections(panel, &opinion, &asked->rule);
        suspect += objections != 0;
        undetermined += !objections && opinion.verdict.fit == FIT_UNDETERMINED;
        if (line->json)
            command_print_json(describe(panel, &asked->rule, topic, &opinion));
        else if (objections || asked->all || asked->topics)
            explain(topic, &opinion, objections);
    }
    if (!line->json)
        command_say("Suspect: %zu of %u. Undetermined: %zu.", suspect, topics->len, undetermined);
    line->findings = suspect > 0;
    return suspect || !undetermined ||
           error_set(error, FERRULE_INVALID,
                     "%zu could not be judged; give at least %d known topics with --known",
                     undetermined, TOPIC_BASELINE_LEAST);
}

static bool check(command_line *line, void *context, ferrule_error *error)
{
    request *asked = context;
    const char *path = line->operands ? line->operands[0] : NULL;
    g_autoptr(GPtrArray) topics =
        read_rule(asked, error) ? read_candidates(asked, path, error) : NULL;
    if (!topics)
        return false;
    g_autoptr(GPtrArray) known =
        asked->known ? topic_list_read(asked->known, error) : g_ptr_array_ref(topics);
    g_autoptr(topic_baseline) baseline =
        known ? jury_learn(known, asked->known ? asked->known : path, error) : NULL;
    if (!baseline || !meaning_load(&asked->source, error))
        return false;
    g_autoptr(synonyms) thesaurus = meaning_synonyms(&asked->source, known);
    if (thesaurus && !asked->known)
        return error_set(error, FERRULE_INVALID, "synonyms are of known words; give --known LIST");
    jury panel = {baseline, topic_baseline_yardstick(baseline), thesaurus};
    return check_all(line, asked, &panel, topics, error);
}

int topics_check_command(int argc, char **argv)
{
    request asked = {.rule.percentile = YARDSTICK_PERCENTILE};
    GOptionEntry options[6 + MEANING_OPTION_ENTRIES + 1] = {
        {"known", 0, 0, G_OPTION_ARG_FILENAME, &asked.known,
         "The broker's own topics, one a line (default: the rest of FILE)", "LIST"},
        {"topic", 't', 0, G_OPTION_ARG_STRING_ARRAY, &asked.topics,
         "Check this topic instead of a file; may be repeated", "TOPIC"},
        {"tests", 0, 0, G_OPTION_ARG_STRING, &asked.tests,
         "Any of usage (default), certain, cosine, levenshtein, entropy and compressibility",
         "A,B"},
        {"percentile", 0, 0, G_OPTION_ARG_DOUBLE, &asked.rule.percentile,
         "Of the known topics, for the last four tests' thresholds (default: 10)", "N"},
        {"neighbours", 0, 0, G_OPTION_ARG_NONE, &asked.neighbours,
         "Take it among nearest neighbours instead of all pairs", NULL},
        {"all", 0, 0, G_OPTION_ARG_NONE, &asked.all, "Also list the topics that pass", NULL},
    };
    meaning_init(&asked.source, options + 6);
    const command_syntax syntax = {
        "ferrule topics check", "[FILE]",
        "Find counterfeit and covert names in a file of topics, one a line; - is standard input.",
        "ferrule topics check today.txt --known last-month.txt", options};
    int status = command_run(&syntax, argc, argv, check, &asked);
    meaning_clear(&asked.source);
    return status;
}
