#include "services/anomalyd/lab/study.h"

#include <math.h>

#include "services/anomalyd/lab/evaluate.h"
#include "services/anomalyd/lab/sensors.h"

/* One model to train and score. */
typedef struct {
    study_entrant *entrant;
    size_t sensor;
    study_task task;
    cell_list cells;
    const GArray *foreign; /* to cross-validate within; NULL to train at home */
    size_t fold;
} experiment;

typedef struct {
    progress *bar;
    char *activity;
    double done, current, total; /* in the units of cost_of */
} advance;

study_sensor *study_add_sensor(study *work, const char *name)
{
    study_sensor *sensor = &work->sensors[work->sensor_count++];
    *sensor = (study_sensor){name, sensor_readings_new(), sensor_readings_new(),
                             g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    return sensor;
}

void study_add_entrant(study *work, model_family family, input_set inputs, bool thorough)
{
    for (size_t index = 0; index < work->entrant_count; index++)
        if (work->entrants[index].family == family && work->entrants[index].inputs == inputs)
            return;
    study_entrant *entrant = &work->entrants[work->entrant_count++];
    *entrant = (study_entrant){.family = family, .inputs = inputs, .thorough = thorough};
    g_snprintf(entrant->name, sizeof entrant->name, "%s/%s", model_family_names[family],
               input_set_names[inputs]);
    cell_list whole = cells_whole_grid();
    for (size_t sensor = 0; sensor < STUDY_MAX_SENSORS; sensor++)
        for (study_ground ground = 0; ground < GROUND_COUNT; ground++)
            for (study_task task = 0; task < TASK_COUNT; task++)
                entrant->sheets[sensor][ground][task] =
                    sheet_new(&whole, task == TASK_KINDS ? KIND_CLASSES : BINARY_CLASSES);
}

static void entrant_clear(study_entrant *entrant)
{
    for (size_t sensor = 0; sensor < STUDY_MAX_SENSORS; sensor++)
        for (study_ground ground = 0; ground < GROUND_COUNT; ground++)
            for (study_task task = 0; task < TASK_COUNT; task++)
                sheet_free(entrant->sheets[sensor][ground][task]);
    g_free(entrant->importance);
}

void study_clear(study *work)
{
    for (size_t index = 0; index < work->entrant_count; index++)
        entrant_clear(&work->entrants[index]);
    for (size_t index = 0; index < work->sensor_count; index++) {
        g_ptr_array_unref(work->sensors[index].foreign);
        g_array_unref(work->sensors[index].test);
        g_array_unref(work->sensors[index].training);
    }
}

score_sheet *study_pool(const study *work, const study_entrant *entrant, study_ground ground,
                        study_task task)
{
    const score_sheet *first = entrant->sheets[0][ground][task];
    score_sheet *pooled = sheet_new(&first->list, first->classes);
    for (size_t sensor = 0; sensor < work->sensor_count; sensor++)
        sheet_merge(pooled, entrant->sheets[sensor][ground][task]);
    return pooled;
}

/* A fold is one unbroken part of the recording. Returns the rest, in which the fold is missing, so
 * that no training window shares a reading with a tested one. */
static double *split_fold(const GArray *recording, size_t fold, stretch *tested)
{
    stretch whole = sensor_stretch(recording);
    size_t from = whole.count * fold / STUDY_FOLDS, to = whole.count * (fold + 1) / STUDY_FOLDS;
    double *rest = g_memdup2(whole.values, whole.count * sizeof *rest);
    for (size_t index = from; index < to; index++)
        rest[index] = NAN;
    *tested = (stretch){whole.values + from, to - from};
    return rest;
}

static bool check_split(stretch training, stretch test, const char *what, ferrule_error *error)
{
    if (!train_check_readings(training, error))
        return error_set(error, error->status, "%s: %s", what, error->message);
    return sensor_check_testable(test, what, error);
}

static bool check_sensor(const study_sensor *sensor, ferrule_error *error)
{
    if (!check_split(sensor_stretch(sensor->training), sensor_stretch(sensor->test), sensor->name,
                     error))
        return false;
    g_autofree char *what = g_strdup_printf("%s, in a fold of a --cross file", sensor->name);
    for (guint index = 0; index < sensor->foreign->len * STUDY_FOLDS; index++) {
        const GArray *recording = sensor->foreign->pdata[index / STUDY_FOLDS];
        stretch tested;
        g_autofree double *rest = split_fold(recording, index % STUDY_FOLDS, &tested);
        if (!check_split((stretch){rest, recording->len}, tested, what, error))
            return false;
    }
    return true;
}

static void list_tasks(GArray *list, experiment where)
{
    cell_list whole = cells_whole_grid();
    bool at_home = !where.foreign;
    where.task = TASK_CELLS;
    for (const fault_cell *cell = whole.cells; cell < whole.cells + whole.count; cell++) {
        where.cells = (cell_list){1, {*cell}};
        if (cell_is_strong(cell) || (at_home && where.entrant->thorough))
            g_array_append_val(list, where);
    }
    where.cells = whole;
    for (where.task = TASK_GRID; where.task <= (at_home ? TASK_KINDS : TASK_GRID); where.task++)
        g_array_append_val(list, where);
}

static GArray *list_experiments(study *work)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(experiment));
    for (size_t index = 0; index < work->entrant_count * work->sensor_count; index++) {
        experiment where = {.entrant = &work->entrants[index / work->sensor_count],
                            .sensor = index % work->sensor_count};
        const GPtrArray *foreign = work->sensors[where.sensor].foreign;
        list_tasks(list, where);
        for (guint part = 0; where.entrant->thorough && part < foreign->len * STUDY_FOLDS; part++) {
            where.foreign = foreign->pdata[part / STUDY_FOLDS];
            where.fold = part % STUDY_FOLDS;
            list_tasks(list, where);
        }
    }
    return list;
}

/* Roughly in proportion to the time it takes, so that the bar moves evenly. */
static double cost_of(const experiment *step)
{
    static const double tasks[TASK_COUNT] = {1, 8, 16};
    return tasks[step->task] * (step->entrant->family == FAMILY_AUTO ? 5 : 1);
}

static bool show_advance(void *context, double share_done)
{
    const advance *state = context;
    progress_show(state->bar, (state->done + share_done * state->current) / state->total,
                  state->activity);
    return true;
}

static void add_importance(const study *work, study_entrant *entrant, const float *shares)
{
    size_t width = encoding_feature_count(entrant->inputs);
    if (!entrant->importance)
        entrant->importance = g_new0(float, width);
    for (size_t feature = 0; feature < width; feature++)
        entrant->importance[feature] += shares[feature] / (float)work->sensor_count;
}

/* Faults there are sized by that sensor's own readings. */
static bool score_moved(const study *work, const experiment *step, lab_model *model,
                        ferrule_error *error)
{
    const GPtrArray *foreign = work->sensors[step->sensor].foreign;
    for (guint index = 0; index < foreign->len; index++) {
        stretch readings = sensor_stretch(foreign->pdata[index]);
        fault_trial trial = {readings, signal_scale_measure(readings.values, readings.count),
                             &step->cells, work->effort.seed};
        if (!evaluate_injected(model, &trial,
                               step->entrant->sheets[step->sensor][GROUND_MOVED][step->task],
                               error))
            return false;
    }
    return true;
}

static bool conduct(const study *work, const experiment *step, advance *state, ferrule_error *error)
{
    const study_sensor *sensor = &work->sensors[step->sensor];
    stretch training = sensor_stretch(sensor->training), test = sensor_stretch(sensor->test);
    g_autofree double *rest = step->foreign ? split_fold(step->foreign, step->fold, &test) : NULL;
    if (rest)
        training = (stretch){rest, step->foreign->len};

    training_plan plan = work->effort;
    plan.family = step->entrant->family;
    plan.inputs = step->entrant->inputs;
    plan.by_kind = step->task == TASK_KINDS;
    plan.cells = step->cells;
    plan.watcher = (training_watcher){show_advance, state};
    g_autoptr(lab_model) model = train_model(&plan, training, error);
    if (!model)
        return false;

    study_ground ground = step->foreign ? GROUND_RETRAINED : GROUND_HOME;
    if (ground == GROUND_HOME && step->task == TASK_GRID && plan.family == FAMILY_XGBOOST)
        add_importance(work, step->entrant, model_importance(model));
    return evaluate_injected(model,
                             &(fault_trial){test, model_scale(model), &plan.cells, plan.seed},
                             step->entrant->sheets[step->sensor][ground][step->task], error) &&
           (ground != GROUND_HOME || plan.by_kind || score_moved(work, step, model, error));
}

bool study_run(study *work, progress *bar, ferrule_error *error)
{
    for (size_t index = 0; index < work->sensor_count; index++)
        if (!check_sensor(&work->sensors[index], error))
            return false;
    g_autoptr(GArray) list = list_experiments(work);
    advance state = {.bar = bar};
    for (guint index = 0; index < list->len; index++)
        state.total += cost_of(&g_array_index(list, experiment, index));
    for (guint index = 0; index < list->len; index++) {
        const experiment *step = &g_array_index(list, experiment, index);
        g_autofree char *activity =
            g_strdup_printf("%s on %s", step->entrant->name, work->sensors[step->sensor].name);
        state.activity = activity;
        state.current = cost_of(step);
        if (!conduct(work, step, &state, error))
            return false;
        state.done += state.current;
    }
    return true;
}
