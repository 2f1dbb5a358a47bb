/* The input is parsed once, into files of floats. XGBoost reads those in batches, several times,
 * and keeps about a byte for each value. */
#include "services/malxd/model/training.h"

#include <fcntl.h>
#include <zlib.h>

#include "common/ml/random.h"
#include "common/ml/xgboost.h"
#include "common/sdk/member/file.h"
#include "services/malxd/features/dataset.h"
#include "services/malxd/model/evaluation.h"

enum { BATCH_BYTES = 32 << 20 };

/* Each row is its label and then its features. */
typedef struct {
    FILE *file;
    size_t counts[2]; /* clean, malware */
} row_spool;

typedef struct {
    const training_plan *plan;
    const schema *columns;
    feature_domain *seen;
    row_spool training, held_out;

    xgboost_matrix proxy;
    float *batch, *labels;
    size_t batch_rows;
    bool failed;
} trainer;

static void trainer_clear(trainer *work)
{
    if (work->training.file)
        fclose(work->training.file);
    if (work->held_out.file)
        fclose(work->held_out.file);
    g_free(work->seen);
    g_free(work->batch);
    g_free(work->labels);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trainer, trainer_clear)

/* Beside the model, since the temporary folder may be in memory. */
static bool open_spool(row_spool *spool, const char *model_path, ferrule_error *error)
{
    g_autofree char *path = g_strconcat(model_path, ".XXXXXX", NULL);
    int descriptor = g_mkstemp(path);
    if (descriptor < 0 || unlink(path) != 0 || !(spool->file = fdopen(descriptor, "w+")))
        return file_fail(error, "write", model_path);
    return true;
}

/* The choice follows from the row's values, so that its duplicates go the same way. */
static bool is_held_out(const trainer *work, const float *row)
{
    random_source random = {crc32_z(0, (const uint8_t *)row, work->columns->count * sizeof *row) |
                            (uint64_t)work->plan->booster.seed << 32};
    return random_uniform(&random, 0, 1) < work->plan->holdout;
}

static bool spool_row(void *context, const float *row, bool is_malware, ferrule_error *error)
{
    trainer *work = context;
    size_t width = work->columns->count;
    for (size_t index = 0; index < width; index++) {
        feature_domain *seen = &work->seen[index];
        if (isinf(row[index]))
            return error_set(error, FERRULE_INVALID, "a row's %s is infinite; remove that row",
                             work->columns->features[index].name);
        seen->least = fmin(seen->least, row[index]);
        seen->most = fmax(seen->most, row[index]);
        seen->whole &= !(row[index] > floorf(row[index]));
    }
    row_spool *spool = is_held_out(work, row) ? &work->held_out : &work->training;
    if (++spool->counts[is_malware] % 10000 == 0)
        progress_show(work->plan->bar, 0, "reading rows");
    return (fputc(is_malware, spool->file) != EOF &&
            fwrite(row, sizeof *row, width, spool->file) == width) ||
           file_fail(error, "write beside", work->plan->out);
}

/* The label, or EOF. */
static int read_row(trainer *work, const row_spool *spool, float *row)
{
    int label = fgetc(spool->file);
    size_t width = work->columns->count;
    work->failed |= ferror(spool->file) ||
                    (label != EOF && fread(row, sizeof *row, width, spool->file) != width);
    return work->failed ? EOF : label;
}

static void restart(DataIterHandle context)
{
    trainer *work = context;
    work->failed |= fseek(work->training.file, 0, SEEK_SET) != 0;
}

static int next_batch(DataIterHandle context)
{
    trainer *work = context;
    size_t width = work->columns->count, count = 0;
    for (int label; count < work->batch_rows &&
                    (label = read_row(work, &work->training, work->batch + count * width)) != EOF;)
        work->labels[count++] = (float)label;
    if (count == 0)
        return 0;
    g_autofree char *array = g_strdup_printf(
        "{\"data\": [%" G_GUINTPTR_FORMAT ", true], \"shape\": [%zu, %zu], \"typestr\": \"<f4\", "
        "\"version\": 3}",
        (guintptr)work->batch, count, width);
    work->failed |= XGProxyDMatrixSetDataDense(work->proxy, array) != 0 ||
                    XGDMatrixSetFloatInfo(work->proxy, "label", work->labels, count) != 0;
    return !work->failed;
}

static bool show_progress(void *bar, double share_done)
{
    progress_show(bar, share_done, "growing trees");
    return true;
}

static GString *grow(trainer *work, ferrule_error *error)
{
    booster_options options = work->plan->booster;
    options.watcher = (training_watcher){show_progress, work->plan->bar};
    g_autofree char *settings = g_strdup_printf(
        "{\"missing\": NaN, \"nthread\": %u, \"max_bin\": 256}", work->plan->threads);
    g_auto(xgboost_matrix) proxy = NULL;
    g_auto(xgboost_matrix) matrix = NULL;
    restart(work);
    if (XGProxyDMatrixCreate(&proxy) != 0 ||
        XGQuantileDMatrixCreateFromCallback(work, work->proxy = proxy, NULL, restart, next_batch,
                                            settings, &matrix) != 0 ||
        work->failed) {
        xgboost_fail(error, "read the rows");
        return NULL;
    }
    return xgboost_grow(matrix, 2, work->plan->threads, &options, error);
}

static json_t *evaluate_held_out(trainer *work, const GString *saved, ferrule_error *error)
{
    g_autoptr(ensemble) trees = ensemble_parse((bytes){(uint8_t *)saved->str, saved->len}, error);
    if (!trees)
        return NULL;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(scored_row));
    work->failed |= fseek(work->held_out.file, 0, SEEK_SET) != 0;
    for (int label; (label = read_row(work, &work->held_out, work->batch)) != EOF;)
        g_array_append_vals(rows, &(scored_row){ensemble_margin(trees, work->batch), label}, 1);
    if (work->failed) {
        (void)file_fail(error, "read the rows beside", work->plan->out);
        return NULL;
    }
    return evaluation_of(rows);
}

/* EMBER's features have known ranges. For others, the range seen is all there is to go by. */
static char *write_notes(const trainer *work, const json_t *evaluation)
{
    json_t *reached = json_array(), *domains = json_array();
    for (size_t band = 0; band < BAND_COUNT; band++)
        json_array_append(
            reached,
            json_object_get(json_array_get(json_object_get(evaluation, "bands"), band), "clean"));
    for (size_t index = 0; work->columns->family == SCHEMA_OTHER && index < work->columns->count;
         index++) {
        const feature_domain *seen = &work->seen[index];
        json_array_append_new(domains,
                              seen->least <= seen->most
                                  ? json_pack("[ffb]", seen->least, seen->most, seen->whole)
                                  : json_null());
    }
    g_autoptr(json_t) notes = json_pack("{ss so so}", "format", MODEL_FORMAT, "clean_reaching_band",
                                        reached, "domains", domains);
    return json_dumps(notes, JSON_COMPACT);
}

static bool save(const trainer *work, const GString *saved, const json_t *evaluation,
                 ferrule_error *error)
{
    g_autoptr(json_t) root = json_loadb(saved->str, saved->len, 0, NULL);
    json_t *learner = json_object_get(root, "learner"), *names = json_array();
    for (size_t index = 0; index < work->columns->count; index++)
        json_array_append_new(names, json_string(work->columns->features[index].name));
    json_object_set_new(learner, "feature_names", names);
    g_autofree char *notes = write_notes(work, evaluation);
    json_object_set_new(json_object_get(learner, "attributes"), MODEL_ATTRIBUTE,
                        json_string(notes));
    g_autofree char *text = json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(9));
    return file_write(work->plan->out, bytes_of_text(text), error);
}

static bool read_rows(trainer *work, ferrule_error *error)
{
    const training_plan *plan = work->plan;
    for (size_t index = 0; index < work->columns->count; index++)
        work->seen[index] = (feature_domain){INFINITY, -INFINITY, true, FEATURE_FREE};
    if (!open_spool(&work->training, plan->out, error) ||
        !open_spool(&work->held_out, plan->out, error) ||
        !dataset_each(plan->paths, plan->label_column, work->columns, spool_row, work, error))
        return false;
    const size_t *counts = work->training.counts;
    return (counts[0] && counts[1]) ||
           error_set(error, FERRULE_INVALID,
                     "training needs both kinds of row, and has %zu clean and %zu malware; give "
                     "more rows, or lower --holdout",
                     counts[0], counts[1]);
}

json_t *training_run(const training_plan *plan, ferrule_error *error)
{
    g_autoptr(dataset) first = dataset_open(plan->paths[0], plan->label_column, error);
    g_autoptr(schema) columns =
        first ? schema_select(dataset_schema(first), plan->features, error) : NULL;
    if (!columns)
        return NULL;
    size_t batch_rows = BATCH_BYTES / sizeof(float) / columns->count;
    g_auto(trainer) work = {.plan = plan,
                            .columns = columns,
                            .seen = g_new(feature_domain, columns->count),
                            .batch = g_malloc(BATCH_BYTES),
                            .labels = g_new(float, batch_rows),
                            .batch_rows = batch_rows};
    g_autoptr(GString) saved = read_rows(&work, error) ? grow(&work, error) : NULL;
    g_autoptr(json_t) evaluation = saved ? evaluate_held_out(&work, saved, error) : NULL;
    if (!evaluation || !save(&work, saved, evaluation, error))
        return NULL;
    size_t trained = work.training.counts[0] + work.training.counts[1];
    json_object_set_new(evaluation, "trained", json_integer((json_int_t)trained));
    json_object_set_new(evaluation, "features", json_integer((json_int_t)columns->count));
    return g_steal_pointer(&evaluation);
}
