#include "services/anomalyd/topics/baseline.h"

#include <math.h>

#include <ferrule/message.h>

#include "services/anomalyd/topics/usage.h"

enum { BYTES_A_NAME = 4096, BYTES_TO_START = 1 << 20, BYTES_AN_ENTRY = 64, STALE_SHARE = 16 };

enum { ID_HEAD = 3, ID_TAIL = 2 };

/* Contexts of the table that are the baseline's own. Those of usage.h are hashes. */
enum { ALL_FORMS = 1, ALL_FOLDED_FORMS, ALL_FOLDED_NAMES, ALL_ENDINGS };

struct topic_baseline {
    size_t capacity, text_size;
    GTree *names; /* not a hash table, whose speed would depend on the names */
    frequency_table *counts;
    yardstick *stick;
    size_t changes; /* since `stick` was built */
};

static int by_text(const void *one, const void *other, void *unused G_GNUC_UNUSED)
{
    return strcmp(one, other);
}

topic_baseline *topic_baseline_new(size_t capacity)
{
    topic_baseline *baseline = g_new(topic_baseline, 1);
    *baseline = (topic_baseline){.capacity = capacity,
                                 .names = g_tree_new_full(by_text, NULL, g_free, NULL),
                                 .counts = frequency_new()};
    return baseline;
}

void topic_baseline_free(topic_baseline *baseline)
{
    if (!baseline)
        return;
    yardstick_free(baseline->stick);
    frequency_free(baseline->counts);
    g_tree_unref(baseline->names);
    g_free(baseline);
}

bool topic_baseline_knows(const topic_baseline *baseline, const char *topic)
{
    return g_tree_lookup_node(baseline->names, topic) != NULL;
}

size_t topic_baseline_count(const topic_baseline *baseline)
{
    return (size_t)g_tree_nnodes(baseline->names);
}

GPtrArray *topic_baseline_names(const topic_baseline *baseline)
{
    GPtrArray *names = g_ptr_array_sized_new((guint)topic_baseline_count(baseline));
    for (GTreeNode *node = g_tree_node_first(baseline->names); node; node = g_tree_node_next(node))
        g_ptr_array_add(names, g_tree_node_key(node));
    return names;
}

typedef struct {
    frequency_key form, folded_form, folded_name;
} identity;

static identity identify(const frequency_table *counts, const char *topic, const topic_form *form)
{
    bool unicode = !g_str_is_ascii(topic) && g_utf8_validate(topic, -1, NULL);
    g_autofree char *folded = unicode ? g_utf8_casefold(topic, -1) : g_ascii_strdown(topic, -1);
    return (identity){frequency_text(counts, (bytes){form->text, form->size}),
                      frequency_text(counts, (bytes){form->folded, form->size}),
                      frequency_text(counts, bytes_of_text(folded))};
}

/* An id's first and last characters, as a context for its length. */
static frequency_key id_ends(const frequency_table *counts, bytes id)
{
    return frequency_join(frequency_text(counts, (bytes){id.data, ID_HEAD}),
                          frequency_text(counts, (bytes){id.data + id.size - ID_TAIL, ID_TAIL}));
}

static bool ends_with_id(const topic_form *form)
{
    bytes last = form->levels[form->level_count - 1].text;
    return memchr(last.data, FORM_ID, last.size) != NULL;
}

/* A new device's id is unrelated to the known ones, or counts on from one. It is not one of them
 * with characters put into its middle, or taken out. */
static const char *fault_in_ids(const frequency_table *counts, const topic_form *form)
{
    for (size_t index = 0; index < form->id_count; index++) {
        frequency_key ends = id_ends(counts, form->ids[index]);
        if (frequency_total(counts, ends) && !frequency_count(counts, ends, form->ids[index].size))
            return "has a known id, stretched or shortened";
    }
    if (ends_with_id(form) && !frequency_count(counts, ALL_ENDINGS, true))
        return "ends with an id or encoded data, as no known name does";
    return NULL;
}

static void count(topic_baseline *baseline, const char *topic, int change)
{
    topic_form form;
    topic_form_read(&form, topic);
    identity keys = identify(baseline->counts, topic, &form);
    frequency_add(baseline->counts, ALL_FOLDED_NAMES, keys.folded_name, change);
    frequency_add(baseline->counts, ALL_FOLDED_FORMS, keys.folded_form, change);
    if (frequency_add(baseline->counts, ALL_FORMS, keys.form, change))
        usage_count(baseline->counts, &form, change);
    for (size_t index = 0; index < form.id_count; index++)
        frequency_add(baseline->counts, id_ends(baseline->counts, form.ids[index]),
                      form.ids[index].size, change);
    frequency_add(baseline->counts, ALL_ENDINGS, ends_with_id(&form), change);
    baseline->changes++;
}

bool topic_baseline_learn(topic_baseline *baseline, const char *topic)
{
    if (topic_baseline_knows(baseline, topic))
        return true;
    size_t size = strlen(topic);
    size_t memory = baseline->text_size + frequency_size(baseline->counts) * BYTES_AN_ENTRY;
    if (size > FERRULE_MAX_TOPIC || topic_baseline_count(baseline) >= baseline->capacity ||
        memory >= BYTES_TO_START + baseline->capacity * BYTES_A_NAME)
        return false;
    count(baseline, topic, 1);
    baseline->text_size += size;
    g_tree_insert(baseline->names, g_strdup(topic), NULL);
    return true;
}

void topic_baseline_forget(topic_baseline *baseline, const char *topic)
{
    if (!topic_baseline_knows(baseline, topic))
        return;
    count(baseline, topic, -1);
    baseline->text_size -= strlen(topic);
    g_tree_remove(baseline->names, topic);
}

yardstick *topic_baseline_yardstick(topic_baseline *baseline)
{
    if (!baseline->stick || baseline->changes > topic_baseline_count(baseline) / STALE_SHARE) {
        g_autoptr(GPtrArray) names = topic_baseline_names(baseline);
        yardstick_free(baseline->stick);
        baseline->stick = yardstick_new(names);
        baseline->changes = 0;
    }
    return baseline->stick;
}

const char *topic_fit_name(topic_fit fit)
{
    static const char *const names[] = {"known",        "sibling",    "synonym",     "plausible",
                                        "undetermined", "unfamiliar", "counterfeit", "case-twin"};
    return names[fit];
}

/* Log-odds for each unit of a sign. docs/topics.md says how they were found. */
static const double prior = -1.9, odd_id_score = 0.99, certain_score = 0.999;
static const struct {
    double weight;
    const char *reason;
} signs[SIGNS] = {
    [SIGN_DEPARTS] = {0.2, "differs where this broker's names seldom do"},
    [SIGN_ODD_KIND] = {0.4, "has a number, id or word where there never was one"},
    [SIGN_ODD_DEPTH] = {0.4, "has more or fewer levels than the names beside it"},
    [SIGN_UNMATCHED] = {1.2, "has no match in other branches, as the names beside it do"},
    [SIGN_REJOINS] = {1.1, "follows a known name but for a part in the middle"},
    [SIGN_MOVED] = {1.0, "has a known level in a new place"},
    [SIGN_TORN] = {1.2, "has a known level without its usual parent"},
    [SIGN_ODD_STYLE] = {0.8, "has capitals or punctuation unlike any known name's"},
    [SIGN_SPLICED] = {0.5, "splices known words together"},
    [SIGN_BROKEN_TERM] = {0.4, "breaks up a known term"},
    [SIGN_DISPLACED] = {0.9, "has a known word at another depth"},
    [SIGN_RESHUFFLED] = {0.4, "only rearranges known words"},
    [SIGN_NEW_WORD] = {1.1, "has an unknown word"},
    [SIGN_NOT_ENGLISH] = {0.7, "has an unknown word that is not English"},
    [SIGN_GARBLED] = {1.0, "garbles a known word"},
    [SIGN_SCRAPS] = {0.7, "has a word made of scraps of known ones"},
    [SIGN_STUTTERS] = {1.7, "has the same word or level twice running"},
    [SIGN_PARALLEL] = {-0.3, NULL},
    [SIGN_MATCHED] = {-1.1, NULL},
};

static topic_verdict weigh(const frequency_table *counts, const topic_form *form)
{
    usage_signs found = usage_examine(counts, form);
    if (found.names_a_device)
        return (topic_verdict){FIT_SIBLING, 0, "is a known name under a new device's",
                               found.shared_levels + 1};
    double odds = prior, heaviest = 0;
    topic_verdict verdict = {FIT_COUNTERFEIT, 0, "", 0};
    for (usage_sign sign = 0; sign < SIGNS; sign++) {
        double part = signs[sign].weight * found.strength[sign];
        odds += part;
        if (part > heaviest) {
            heaviest = part;
            verdict.reason = signs[sign].reason;
            verdict.level = found.level[sign];
        }
    }
    verdict.score = 1 / (1 + exp(-odds));
    if (odds < 0)
        return (topic_verdict){FIT_PLAUSIBLE, verdict.score, "is made as the known names are", 0};
    if (found.shared_levels == 0 && 2 * found.known_levels < form->level_count)
        return (topic_verdict){FIT_UNFAMILIAR, verdict.score, "is like no known name", 0};
    return verdict;
}

topic_verdict topic_baseline_judge(const topic_baseline *baseline, const char *topic)
{
    if (topic_baseline_knows(baseline, topic))
        return (topic_verdict){FIT_KNOWN, 0, "is known", 0};
    if (strnlen(topic, FERRULE_MAX_TOPIC + 1) > FERRULE_MAX_TOPIC)
        return (topic_verdict){FIT_UNFAMILIAR, 1, "is far longer than a name need be", 0};
    topic_form form;
    topic_form_read(&form, topic);
    const frequency_table *counts = baseline->counts;
    identity keys = identify(counts, topic, &form);
    bool sibling = frequency_count(counts, ALL_FORMS, keys.form) > 0;
    if (frequency_count(counts, ALL_FOLDED_NAMES, keys.folded_name) ||
        (!sibling && frequency_count(counts, ALL_FOLDED_FORMS, keys.folded_form)))
        return (topic_verdict){FIT_CASE_TWIN, 1, "is a known name in other letter case", 0};
    if (!sibling && topic_baseline_count(baseline) < TOPIC_BASELINE_LEAST)
        return (topic_verdict){FIT_UNDETERMINED, 0, "cannot be judged from so few names", 0};
    topic_verdict verdict =
        sibling ? (topic_verdict){FIT_SIBLING, 0, "is a known name with another number or id", 0}
                : weigh(counts, &form);
    const char *fault = fault_in_ids(counts, &form);
    if (fault && verdict.fit != FIT_UNFAMILIAR && verdict.score < odd_id_score)
        return (topic_verdict){FIT_COUNTERFEIT, odd_id_score, fault, 0};
    return verdict;
}

uint64_t topic_baseline_branch(const topic_baseline *baseline, const char *topic)
{
    topic_form form;
    topic_form_read(&form, topic);
    size_t shared = usage_examine(baseline->counts, &form).shared_levels;
    bytes level = form.levels[MIN(shared, form.level_count - 1)].text;
    return frequency_text(baseline->counts,
                          (bytes){form.text, (size_t)(level.data - form.text) + level.size});
}

bool topic_verdict_is_certain(const topic_verdict *verdict)
{
    return verdict->fit >= FIT_COUNTERFEIT && verdict->score >= certain_score;
}
