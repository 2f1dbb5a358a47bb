#include "services/vulnd/attack/trial.h"

#include "common/ml/random.h"

/* The rows lie fold after fold. */
struct trial {
    GPtrArray *rows;
    size_t *starts; /* of each fold, and then the end */
    attack_set *actual, *predicted[CONTENDERS];
};

void trial_free(trial *outcome)
{
    if (!outcome)
        return;
    for (contender who = 0; who < CONTENDERS; who++)
        g_free(outcome->predicted[who]);
    g_free(outcome->actual);
    g_free(outcome->starts);
    g_ptr_array_unref(outcome->rows);
    g_free(outcome);
}

static GPtrArray *gather_groups(const trial_setup *setup)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_identity = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint index = 0; index < setup->devices->len; index++) {
        device_row *row = setup->devices->pdata[index];
        GPtrArray *group = g_hash_table_lookup(by_identity, row->identity);
        if (!group)
            g_ptr_array_add(groups, group = g_ptr_array_new());
        if (setup->grouped && *row->identity)
            g_hash_table_insert(by_identity, row->identity, group);
        g_ptr_array_add(group, row);
    }
    return groups;
}

static bool deal(trial *outcome, const trial_setup *setup, ferrule_error *error)
{
    g_autoptr(GPtrArray) groups = gather_groups(setup);
    if (groups->len < setup->folds)
        return error_set(error, FERRULE_INVALID, "there are %u %s for %zu folds; lower --folds",
                         groups->len, setup->grouped ? "devices" : "rows", setup->folds);
    g_autofree size_t *order = g_new(size_t, groups->len);
    random_permutation(&(random_source){setup->plan.seed}, order, groups->len);
    for (size_t fold = 0; fold < setup->folds; fold++) {
        for (size_t turn = fold; turn < groups->len; turn += setup->folds)
            g_ptr_array_extend(outcome->rows, groups->pdata[order[turn]], NULL, NULL);
        outcome->starts[fold + 1] = outcome->rows->len;
    }
    for (guint index = 0; index < outcome->rows->len; index++)
        outcome->actual[index] = ((const device_row *)outcome->rows->pdata[index])->labels;
    return true;
}

static attack_set commonest(const GPtrArray *rows)
{
    size_t counts[1 << ATTACK_CLASSES] = {0};
    attack_set best = 0;
    for (guint index = 0; index < rows->len; index++) {
        attack_set labels = ((const device_row *)rows->pdata[index])->labels;
        if (++counts[labels] > counts[best])
            best = labels;
    }
    return best;
}

static bool run_fold(trial *outcome, predictor_plan plan, size_t fold, ferrule_error *error)
{
    size_t first = outcome->starts[fold], end = outcome->starts[fold + 1];
    device_row *const *rows = (device_row *const *)outcome->rows->pdata;
    g_autoptr(GPtrArray) lessons = g_ptr_array_remove_range(
        g_ptr_array_copy(outcome->rows, NULL, NULL), (guint)first, (guint)(end - first));
    attack_set usual = commonest(lessons);
    for (size_t index = first; index < end; index++) {
        outcome->predicted[CONTENDER_LOOKUP][index] = device_row_lookup(rows[index]);
        outcome->predicted[CONTENDER_COMMONEST][index] = usual;
    }
    static const contender learners[] = {CONTENDER_BOOSTING, CONTENDER_FOREST,
                                         CONTENDER_DEVICE_ONLY};
    for (const contender *who = learners; who < learners + G_N_ELEMENTS(learners); who++) {
        plan.forest = *who == CONTENDER_FOREST;
        plan.device_only = *who == CONTENDER_DEVICE_ONLY;
        g_autoptr(predictor) model = predictor_train(lessons, &plan, error);
        if (!model)
            return false;
        float scores[ATTACK_CLASSES];
        for (size_t index = first; index < end; index++)
            outcome->predicted[*who][index] = predictor_predict(model, rows[index], scores);
    }
    return true;
}

trial *trial_run(const trial_setup *setup, ferrule_error *error)
{
    g_autoptr(trial) outcome = g_new(trial, 1);
    *outcome = (trial){.rows = g_ptr_array_new(),
                       .starts = g_new0(size_t, setup->folds + 1),
                       .actual = g_new(attack_set, setup->devices->len)};
    for (contender who = 0; who < CONTENDERS; who++)
        outcome->predicted[who] = g_new(attack_set, setup->devices->len);
    if (!deal(outcome, setup, error))
        return NULL;
    for (size_t fold = 0; fold < setup->folds; fold++) {
        progress_show(setup->bar, (double)fold / (double)setup->folds,
                      setup->grouped ? "folds of devices" : "folds of rows");
        if (!run_fold(outcome, setup->plan, fold, error))
            return NULL;
    }
    return g_steal_pointer(&outcome);
}

multilabel_results trial_results(const trial *outcome, contender who, size_t first, size_t end)
{
    size_t start = outcome->starts[first];
    return (multilabel_results){outcome->actual + start, outcome->predicted[who] + start,
                                outcome->starts[end] - start, ATTACK_CLASSES};
}
