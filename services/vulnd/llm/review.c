#include "services/vulnd/llm/review.h"

#include "services/vulnd/llm/known/copies.h"
#include "services/vulnd/llm/known/written.h"

enum { LONGEST_QUOTATION = 600 };

#define SURE_LIKENESS 0.9

/* One question in flight. */
typedef struct {
    subject *code;
    code_finding *warning;
    code_results *added;
} referral;

static bool start(void *context, ferrule_error *error)
{
    review *second = context;
    const review_options *options = &second->options;
    second->models = panel_open(options, error);
    if (!second->models)
        return false;
    if (panel_strategy(second->models)->kind == STRATEGY_CWE && !options->classes &&
        !options->triage && !options->index)
        return error_set(
            error, FERRULE_INVALID,
            "--strategy cwe has no class to ask about; add --cwe 787, --triage or --index");
    if (!options->index)
        return true;
    second->index = known_index_load(options->index, error);
    return second->index && panel_use_index(second->models, second->index, error);
}

static bool is_wanted(void *context)
{
    const review *second = context;
    return second->index || !panel_is_empty(second->models);
}

/* Someone else's words, on one line and of bounded length. */
static char *quotation(const char *text)
{
    glong length = g_utf8_strlen(text, -1);
    g_autofree char *head = g_utf8_substring(text, 0, MIN(length, LONGEST_QUOTATION));
    return g_strconcat(g_strstrip(g_strdelimit(head, "\r\n\t", ' ')),
                       length > LONGEST_QUOTATION ? "..." : "", NULL);
}

/* A rule has one CWE, so there is a rule for each: "unpatched-copy-cwe-787". */
static code_finding *add_finding(code_results *added, code_rule rule, code_confidence confidence,
                                 const code_function *function, uint32_t line, const char *message)
{
    g_autofree char *id =
        rule.cwe ? g_strdup_printf("%s-cwe-%u", rule.id, rule.cwe) : g_strdup(rule.id);
    rule.id = id;
    return code_results_add(added, &rule, confidence, function->unit->path, function->name,
                            line ? line : function->first_line, message);
}

/* A scan keeps one finding of a rule on a line, so a second fix there joins the first's message. */
static bool join_earlier(code_results *added, guint first, const copy_match *match)
{
    for (guint i = first; i < added->findings->len; i++) {
        code_finding *earlier = added->findings->pdata[i];
        if (earlier->line != match->line || earlier->cwe != match->pair->cwe)
            continue;
        g_autofree char *message = earlier->message;
        earlier->message = g_strdup_printf("%s and another (%s)", message, match->pair->advisory);
        return true;
    }
    return false;
}

static void report_copy(code_results *added, const code_function *function, const copy_match *match)
{
    const sample *pair = match->pair;
    const char *source = *pair->advisory ? pair->advisory : pair->commit;
    g_autofree char *message = g_strdup_printf(
        "%s is %.0f%% like %s as it was before a known fix%s%s%s, and lacks that fix",
        function->name, 100 * match->likeness, pair->name, *source ? " (" : "", source,
        *source ? ")" : "");
    const code_rule rule = {"unpatched-copy", pair->cwe, "Unpatched copy of vulnerable code",
                            "Update the vendored code, or apply its makers' fix."};
    bool sure = match->likeness >= SURE_LIKENESS && !match->renamed;
    code_finding *finding = add_finding(added, rule, sure ? CONFIDENCE_HIGH : CONFIDENCE_MEDIUM,
                                        function, match->line, message);
    g_autofree char *changes = listing_changes(pair->code, pair->fixed);
    g_autofree char *note = quotation(pair->note), *fix = quotation(changes);
    if (*note || *fix)
        finding->review = g_strstrip(g_strconcat(note, *fix ? " The fix: " : "", fix, NULL));
}

static void find_copies(const copy_finder *finder, const code_unit *unit, code_results *added)
{
    g_autoptr(GArray) source = listing_tokenise(unit->source);
    for (guint i = 0; i < unit->functions->len; i++) {
        g_autoptr(GArray) tokens = written_tokens(unit, i, source);
        g_autoptr(GArray) matches = copy_finder_match(finder, tokens);
        for (guint j = 0, first = added->findings->len; j < matches->len; j++) {
            const copy_match *match = &g_array_index(matches, copy_match, j);
            if (!join_earlier(added, first, match))
                report_copy(added, unit->functions->pdata[i], match);
        }
    }
}

static char *describe(const opinion *view, const char *stance)
{
    GString *text = g_string_new(NULL);
    g_autofree char *reason = quotation(view->reason), *fix = quotation(view->fix ? view->fix : "");
    g_string_printf(text, "%s %s", view->voters, stance);
    if (view->grade)
        g_string_append_printf(text, ", at grade %u", view->grade);
    if (view->confidence)
        g_string_append_printf(text, ", %u%% sure", view->confidence);
    g_string_append_printf(text, "%s%s%s%s", *reason ? ": " : "", reason,
                           *fix ? " Proposed fix: " : "", fix);
    return g_string_free(text, FALSE);
}

/* A model can bring a doubtful finding into view, and can never put one out of it. */
static void take_opinion(void *context, opinion *view)
{
    g_autofree referral *asked = context;
    g_autoptr(subject) code = asked->code;
    bool vulnerable = view->verdict == VERDICT_VULNERABLE;
    if (view->verdict == VERDICT_UNDETERMINED) {
        code_results_undetermined(asked->added, code->function, view->reason);
    } else if (asked->warning) {
        asked->warning->review = describe(view, vulnerable ? "agrees" : "doubts it");
        if (vulnerable)
            asked->warning->confidence = CONFIDENCE_MEDIUM;
    } else if (vulnerable) {
        const code_rule rule = {
            "model", view->cwe, "Flaw suspected by a language model",
            "Check the model's reason against the code: models are often wrong."};
        g_autofree char *message =
            g_strdup_printf("a language model finds %s vulnerable", code->function->name);
        add_finding(asked->added, rule, CONFIDENCE_MEDIUM, code->function, view->line, message)
            ->review = describe(view, "finds it vulnerable");
    }
}

static void refer(panel *models, const code_function *function, code_finding *warning,
                  code_results *added)
{
    referral asked = {subject_of_function(function), warning, added};
    g_autofree char *label =
        g_strdup_printf("%s:%u: %s", function->unit->path,
                        warning ? warning->line : function->first_line, function->name);
    panel_ask(models, &(panel_question){label, asked.code, warning, 0}, take_opinion,
              g_memdup2(&asked, sizeof asked));
}

static void ask_about_all(panel *models, const GPtrArray *units, progress *bar, code_results *added)
{
    for (guint i = 0; i < units->len; i++) {
        const GPtrArray *functions = ((const code_unit *)units->pdata[i])->functions;
        for (guint j = 0; j < functions->len; j++) {
            progress_show(bar, (i + (double)j / functions->len) / units->len,
                          "asking about functions");
            refer(models, functions->pdata[j], NULL, added);
        }
    }
}

static const code_function *function_of(const GPtrArray *functions, const code_finding *finding)
{
    for (guint i = 0; functions && i < functions->len; i++) {
        const code_function *function = functions->pdata[i];
        if (function->first_line <= finding->line && finding->line <= function->last_line &&
            g_strcmp0(function->name, finding->function) == 0)
            return function;
    }
    return NULL;
}

/* Findings spell a path as valid UTF-8. */
static GHashTable *functions_by_path(const GPtrArray *units)
{
    GHashTable *by_path =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < units->len; i++) {
        const code_unit *unit = units->pdata[i];
        g_autofree char *path = g_utf8_make_valid(unit->path, -1);
        GPtrArray *functions = g_hash_table_lookup(by_path, path);
        if (!functions)
            g_hash_table_insert(by_path, g_steal_pointer(&path), functions = g_ptr_array_new());
        g_ptr_array_extend(functions, unit->functions, NULL, NULL);
    }
    return by_path;
}

static void triage(panel *models, const GPtrArray *units, const GPtrArray *found, progress *bar,
                   code_results *added)
{
    g_autoptr(GHashTable) by_path = functions_by_path(units);
    for (guint i = 0; i < found->len; i++) {
        code_finding *finding = found->pdata[i];
        if (finding->confidence != CONFIDENCE_LOW)
            continue;
        const code_function *function =
            function_of(g_hash_table_lookup(by_path, finding->path), finding);
        progress_show(bar, (double)i / found->len, "asking about uncertain findings");
        if (function)
            refer(models, function, finding, added);
    }
}

static bool run(void *context, const GPtrArray *units, const GPtrArray *found, code_results *added,
                ferrule_error *error)
{
    review *second = context;
    g_autoptr(copy_finder) finder = second->index ? copy_finder_new(second->index->samples) : NULL;
    for (guint i = 0; finder && i < units->len; i++)
        find_copies(finder, units->pdata[i], added);
    if (panel_is_empty(second->models))
        return true;
    progress *bar = progress_new(stderr);
    if (second->options.triage)
        triage(second->models, units, found, bar, added);
    else
        ask_about_all(second->models, units, bar, added);
    progress_free(bar);
    return panel_finish(second->models, &(llm_usage){0}, error);
}

void review_init(review *second)
{
    *second = (review){.pass = {.context = second,
                                .options = second->options.entries,
                                .start = start,
                                .is_wanted = is_wanted,
                                .run = run}};
    review_options_init(&second->options);
}

void review_clear(review *second)
{
    panel_free(second->models);
    known_index_free(second->index);
    review_options_clear(&second->options);
}
