#include "services/vulnd/code/engine.h"

#include "services/vulnd/code/engine/execute.h"
#include "services/vulnd/code/engine/explore.h"
#include "services/vulnd/code/engine/pattern.h"

/* The search of one function is bounded in steps, so that time grows with the code and results do
 * not depend on the machine. main is searched harder, since its paths are the real ones. */
enum { LEAST_STEPS = 10000, STEPS_PER_STATEMENT = 600, MOST_STEPS = 3000000, PATIENCE = 12 };
enum { PROGRAM_STEPS = 200000, PROGRAM_PATIENCE = 300, STEPS_PER_PATH = 50 };
/* Past its budget, a search goes on only while it keeps finding new branches. */
enum { PATIENCE_IN_OVERRUN = 2, MOST_OVERRUN = 16 };
/* Other files' functions have their own search. */
enum { ABROAD_SURCHARGE = 3 };

static machine run_path(machine state, const code_function *function)
{
    execute_entry(&state, function);
    g_hash_table_remove_all(state.globals);
    arena_reset(state.pool);
    return state;
}

static void explore_function(machine blank, const code_function *function)
{
    blank.starts_program = g_str_equal(function->name, "main");
    uint64_t budget = MIN((uint64_t)function->flow->count * STEPS_PER_STATEMENT, MOST_STEPS) +
                      (blank.starts_program ? PROGRAM_STEPS : LEAST_STEPS);
    unsigned patience = blank.starts_program ? PROGRAM_PATIENCE : PATIENCE;
    explorer_focus(blank.explorer, function);
    bool is_cut_short = false, wants_patience = false;
    for (uint64_t spent = 0; !is_cut_short;) {
        machine ended = run_path(blank, function);
        spent += ended.steps + ended.steps_abroad * ABROAD_SURCHARGE + STEPS_PER_PATH;
        is_cut_short = ended.is_cut_short || spent > budget * MOST_OVERRUN;
        wants_patience |= ended.wants_patience;
        if (!explorer_finish_path(blank.explorer) ||
            explorer_staleness(blank.explorer) >= (spent < budget ? patience : PATIENCE_IN_OVERRUN))
            break;
    }
    if (is_cut_short)
        code_results_undetermined(blank.results, function,
                                  "it has too many paths to try every branch");
    if (wants_patience) {
        blank.is_patient = true;
        explorer_focus(blank.explorer, function);
        run_path(blank, function);
    }
}

/* A loop that allocates without a limit leaks as well, and one finding says enough. */
static void demote_explained_leaks(code_results *results)
{
    code_results_settle(results);
    for (guint i = 1; i < results->findings->len; i++) {
        code_finding *leak = results->findings->pdata[i - 1];
        const code_finding *next = results->findings->pdata[i];
        if (next->cwe == checks[CHECK_UNBOUNDED_ALLOCATION].cwe &&
            next->confidence >= leak->confidence && next->line == leak->line &&
            g_str_has_suffix(leak->rule, "-leak") && g_str_equal(next->path, leak->path))
            leak->confidence = CONFIDENCE_LOW;
    }
}

void code_analyse_in(const code_program *program, const code_rules *rules, const code_unit *unit,
                     const GPtrArray *chosen, code_results *results)
{
    g_autoptr(explorer) paths = explorer_new();
    g_autoptr(arena) pool = arena_new();
    g_autoptr(GHashTable) reported = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) globals = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) secret_names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree meaning *meanings = g_new0(meaning, MEANINGS);
    const machine blank = {program, rules, paths,        reported, results,
                           globals, said,  secret_names, meanings, .pool = pool};
    pattern_scope scope = {program, rules, unit, NULL, results, said};
    pattern_global_credentials(&scope);
    for (guint i = 0; i < chosen->len; i++) {
        scope.function = chosen->pdata[i];
        if (scope.function->partial)
            code_results_undetermined(results, scope.function, "it was only partly parsed");
        pattern_check_function(&scope);
    }
    pattern_own_algorithms(&scope);
    for (guint i = 0; i < chosen->len; i++)
        explore_function(blank, chosen->pdata[i]);
    demote_explained_leaks(results);
}

void code_analyse(const code_rules *rules, const code_unit *unit, code_results *results)
{
    g_autoptr(code_program) program = code_program_new(&unit, 1);
    g_autoptr(code_results) own = code_results_new();
    code_analyse_in(program, rules, unit, unit->functions, own);
    code_results_merge(results, own);
}
