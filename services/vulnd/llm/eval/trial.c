#include "services/vulnd/llm/eval/trial.h"

#include "services/vulnd/code/engine.h"

/* A trial that waits for opinions. */
typedef struct {
    trial *item;
    code_unit *unit;
    subject *code;
    size_t holders;
} pending;

static void trial_clear(void *item)
{
    opinion_clear(&((trial *)item)->view);
}

GArray *trials_new(const GPtrArray *samples)
{
    GArray *trials = g_array_new(FALSE, FALSE, sizeof(trial));
    g_array_set_clear_func(trials, trial_clear);
    for (guint i = 0; i < samples->len; i++) {
        const sample *source = samples->pdata[i];
        const trial halves[] = {{.source = source}, {.source = source, .is_fixed = true}};
        g_array_append_vals(trials, halves, sample_is_pair(source) ? 2 : 1);
    }
    return trials;
}

static verdict static_verdict(const code_unit *unit, const code_results *results,
                              code_confidence least)
{
    for (guint i = 0; i < results->findings->len; i++)
        if (((const code_finding *)results->findings->pdata[i])->confidence >= least)
            return VERDICT_VULNERABLE;
    return unit->functions->len == 0 || results->undetermined->len > 0 ? VERDICT_UNDETERMINED
                                                                       : VERDICT_CLEAN;
}

static verdict known_verdict(const copy_finder *finder, const char *code)
{
    g_autoptr(GArray) tokens = listing_tokenise(code);
    g_autoptr(GArray) matches = copy_finder_match(finder, tokens);
    return matches->len > 0 ? VERDICT_VULNERABLE : VERDICT_CLEAN;
}

static void release(pending *open)
{
    if (--open->holders > 0)
        return;
    open->item->verdicts[DETECTOR_MODEL] = open->item->view.verdict;
    subject_free(open->code);
    code_unit_free(open->unit);
    g_free(open);
}

static void take_opinion(void *context, opinion *view)
{
    pending *open = context;
    open->item->is_unanswered |= view->verdict == VERDICT_UNDETERMINED;
    opinion_add_part(&open->item->view, view);
    release(open);
}

static void ask(pending *open, panel *models, const char *label, const code_finding *warning)
{
    open->holders++;
    panel_ask(models, &(panel_question){label, open->code, warning, open->item->source->cwe},
              take_opinion, open);
}

static void consult(pending *open, const trial_setting *setting, const char *label,
                    const GPtrArray *findings)
{
    verdict alone = open->item->verdicts[DETECTOR_STATIC];
    open->code = subject_of_unit(open->unit);
    if (!setting->triage) {
        ask(open, setting->models, label, NULL);
        return;
    }
    open->item->view =
        (opinion){.verdict = alone, .reason = g_strdup("the static engine's verdict")};
    for (guint i = 0; alone != VERDICT_VULNERABLE && i < findings->len; i++)
        if (((const code_finding *)findings->pdata[i])->confidence == CONFIDENCE_LOW)
            ask(open, setting->models, label, findings->pdata[i]);
}

static void run_one(trial *item, guint number, const trial_setting *setting,
                    const code_rules *rules)
{
    const char *code = trial_code(item);
    g_autofree char *label = g_strdup_printf("%u.c", number);
    g_autoptr(code_results) results = code_results_new();
    pending *open = g_new(pending, 1);
    *open = (pending){item, code_unit_parse(label, code, strlen(code), NULL), NULL, 1};
    code_analyse(rules, open->unit, results);
    item->parsed = open->unit->clean;
    item->verdicts[DETECTOR_STATIC] =
        static_verdict(open->unit, results, setting->least_confidence);
    if (setting->finder)
        item->verdicts[DETECTOR_KNOWN] = known_verdict(setting->finder, code);
    if (!panel_is_empty(setting->models))
        consult(open, setting, label, results->findings);
    release(open);
}

bool trials_run(GArray *trials, const trial_setting *setting, llm_usage *usage,
                ferrule_error *error)
{
    g_autoptr(code_rules) rules = code_rules_new();
    progress *bar = progress_new(stderr);
    for (guint i = 0; i < trials->len; i++) {
        progress_show(bar, (double)i / trials->len, "judging functions");
        run_one(&g_array_index(trials, trial, i), i + 1, setting, rules);
    }
    progress_free(bar);
    return panel_finish(setting->models, usage, error);
}
