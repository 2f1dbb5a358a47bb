#include "services/malxd/model/evaluation.h"

#include "services/malxd/features/dataset.h"

/* The rows that score at least `margin`. */
typedef struct {
    double margin;
    size_t clean, malware;
} roc_point;

static int by_falling_margin(gconstpointer first, gconstpointer second)
{
    const scored_row *one = first, *other = second;
    return (one->margin < other->margin) - (one->margin > other->margin);
}

/* From no rows to all of them. Rows with equal scores enter together. */
static GArray *trace_curve(GArray *rows)
{
    g_array_sort(rows, by_falling_margin);
    GArray *curve = g_array_new(FALSE, FALSE, sizeof(roc_point));
    roc_point point = {.margin = INFINITY};
    for (guint index = 0; index < rows->len; index++) {
        scored_row row = g_array_index(rows, scored_row, index);
        if (row.margin != point.margin)
            g_array_append_val(curve, point);
        point =
            (roc_point){row.margin, point.clean + !row.is_malware, point.malware + row.is_malware};
    }
    return g_array_append_val(curve, point);
}

static json_t *share(double part, size_t whole)
{
    return whole ? json_real(part / (double)whole) : json_null();
}

static json_t *area_under(const roc_point *curve, const roc_point *all)
{
    double area = 0;
    for (; curve < all; curve++)
        area += (double)(curve[1].clean - curve->clean) *
                (double)(curve[1].malware + curve->malware) / 2;
    return share(area, all->clean * all->malware);
}

/* At the lowest threshold that flags no more than one clean row in `one_in`. */
static json_t *detection_at(const roc_point *point, const roc_point *all, size_t one_in)
{
    while (point < all && point[1].clean * one_in <= all->clean)
        point++;
    return json_pack("{sf so sf sb}", "false_positive_rate", 1 / (double)one_in, "detected",
                     share((double)point->malware, all->clean ? all->malware : 0), "threshold",
                     ensemble_probability(point->margin), "enough_clean_rows",
                     all->clean >= one_in);
}

static json_t *list_bands(const roc_point *curve, const roc_point *all)
{
    json_t *bands = json_array();
    for (size_t band = 0; band < BAND_COUNT; band++) {
        const roc_point *point = curve;
        while (point < all && band_of(ensemble_probability(point[1].margin), 0) >= band)
            point++;
        json_array_append_new(bands,
                              json_pack("{ss sf sI so so}", "band", score_bands[band].name, "from",
                                        score_bands[band].start, "clean", (json_int_t)point->clean,
                                        "false_alarm_rate", share((double)point->clean, all->clean),
                                        "detected", share((double)point->malware, all->malware)));
    }
    return bands;
}

/* Keeps a point for each 2% more false positives, or each 0.2% more of the malware. */
static json_t *thin_curve(const roc_point *curve, const roc_point *all)
{
    json_t *points = json_array();
    for (const roc_point *point = curve, *kept = NULL; all->clean && all->malware && point <= all;
         point++) {
        if (kept && point < all && 50 * (point->clean - kept->clean) <= kept->clean &&
            500 * (point->malware - kept->malware) <= all->malware)
            continue;
        json_array_append_new(points, json_pack("[oo]", share((double)point->clean, all->clean),
                                                share((double)point->malware, all->malware)));
        kept = point;
    }
    return points;
}

json_t *evaluation_of(GArray *rows)
{
    g_autoptr(GArray) points = trace_curve(rows);
    const roc_point *curve = &g_array_index(points, roc_point, 0), *all = curve + points->len - 1;
    return json_pack("{sI sI so s[oo] so so}", "clean", (json_int_t)all->clean, "malware",
                     (json_int_t)all->malware, "auc", area_under(curve, all), "detection",
                     detection_at(curve, all, 100), detection_at(curve, all, 1000), "bands",
                     list_bands(curve, all), "roc", thin_curve(curve, all));
}

typedef struct {
    const ensemble *trees;
    GArray *rows;
} scoring;

static bool score_row(void *context, const float *row, bool is_malware,
                      ferrule_error *error G_GNUC_UNUSED)
{
    scoring *work = context;
    g_array_append_vals(work->rows, &(scored_row){ensemble_margin(work->trees, row), is_malware},
                        1);
    return true;
}

json_t *evaluate_files(const malware_model *model, const char *const *paths,
                       const char *label_column, ferrule_error *error)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(scored_row));
    if (!dataset_each(paths, label_column, model->columns, score_row,
                      &(scoring){model->trees, rows}, error))
        return NULL;
    if (rows->len == 0) {
        error_format(error, FERRULE_INVALID, "no row of %s has a label; give rows labelled 0 or 1",
                     *paths);
        return NULL;
    }
    return evaluation_of(rows);
}
