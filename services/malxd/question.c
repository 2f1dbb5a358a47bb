#include "services/malxd/question.h"

#include "services/malxd/explain/asp.h"
#include "services/malxd/explain/procedures.h"

enum { DEFAULT_SECONDS = 10, DEFAULT_REGIONS = 3, DEFAULT_DEPTH = 20 };

/* XGBoost adds up in single precision. */
#define RESCORING_TOLERANCE 1e-3

typedef struct {
    const malware_model *model;
    const pb_malware_query *query;
    const float *row; /* these two are NULL if there is no file */
    const cell *home;
    const space *domain;
    solver *engine;
    double score, threshold;
    json_t *reply;
    GArray *witnesses; /* their rows, one after another */
    json_t *claimants; /* the objects that are to get their scores */
} inquiry;

static void put(const inquiry *work, const char *key, json_t *taken)
{
    json_object_set_new(work->reply, key, taken);
}

G_GNUC_PRINTF(3, 4)
static void conclude(const inquiry *work, const char *status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put(work, "status", json_string(status));
    put(work, "summary", json_vsprintf(format, arguments));
    va_end(arguments);
}

/* Returns the witness's row, which lasts until the next call. `claimant` gets its scores later. */
static const float *add_witness(const inquiry *work, const cell *point, json_t *claimant)
{
    guint start = work->witnesses->len;
    g_array_set_size(work->witnesses, start + (guint)work->domain->width);
    float *row = &g_array_index(work->witnesses, float, start);
    space_realise(work->domain, point, work->row, row);
    double margin = (double)space_margin(work->domain, point) / SPACE_UNIT;
    json_object_set_new(
        claimant, "witness",
        json_pack("{sf sf}", "score", ensemble_probability(margin), "margin", margin));
    json_array_append(work->claimants, json_object_get(claimant, "witness"));
    return row;
}

static bool rescore_witnesses(const inquiry *work, ferrule_error *error)
{
    size_t count = json_array_size(work->claimants);
    g_autofree double *margins = g_new(double, count + 1);
    if (count && !ensemble_rescore(work->model->trees, &g_array_index(work->witnesses, float, 0),
                                   count, margins, error))
        return false;
    for (size_t index = 0; index < count; index++) {
        json_t *witness = json_array_get(work->claimants, index);
        double ours = json_number_value(json_object_get(witness, "margin"));
        if (!(fabs(ours - margins[index]) <= RESCORING_TOLERANCE * fmax(1, fabs(ours))))
            return error_set(error, FERRULE_SYSTEM,
                             "XGBoost gives a witness the margin %g and the solver gives it %g, so "
                             "the answer is withheld; please report this",
                             margins[index], ours);
        json_object_set_new(witness, "xgboost_score",
                            json_real(ensemble_probability(margins[index])));
    }
    return true;
}

/* An end that is the feature's own is null, unless the range is a single value. "coded" gives the
 * same by intervals, for drawing. */
static json_t *describe_axis(const inquiry *work, size_t index, span cells, const cell *witness,
                             const float *witness_row)
{
    const space_axis *axis = &work->domain->axes[index];
    const schema_feature *subject = &work->model->columns->features[axis->feature];
    float least = axis->edges[cells.low], most = space_cell_top(axis, cells.high);
    bool has_least = cells.low > 0 || least == most,
         has_most = cells.high + 1U < axis->count || least == most;
    json_t *coded =
        json_pack("{si si si so* so*}", "intervals", axis->count, "least", cells.low, "most",
                  cells.high, "value", work->home ? json_integer(work->home[index]) : NULL,
                  "witness", witness ? json_integer(witness[index]) : NULL);
    return json_pack("{ss ss so? so? so* so* so}", "feature", subject->name, "words",
                     subject->words, "least", has_least ? json_real(least) : NULL, "most",
                     has_most ? json_real(most) : NULL, "value",
                     work->row ? json_real(work->row[axis->feature]) : NULL, "witness",
                     witness ? json_real(witness_row[axis->feature]) : NULL, "coded", coded);
}

/* The axes that the box bounds. */
static json_t *describe_box(const inquiry *work, const span *box, const cell *witness,
                            const float *witness_row)
{
    json_t *ranges = json_array();
    for (size_t axis = 0; axis < work->domain->axis_count; axis++)
        if (box[axis].low > 0 || box[axis].high + 1U < work->domain->axes[axis].count)
            json_array_append_new(ranges,
                                  describe_axis(work, axis, box[axis], witness, witness_row));
    return ranges;
}

static bool is_above(const inquiry *work)
{
    return goal_is_met(goal_at_least(work->threshold), space_margin(work->domain, work->home));
}

static margin_goal other_side(const inquiry *work)
{
    return is_above(work) ? goal_below(work->threshold) : goal_at_least(work->threshold);
}

/* Each change comes with its range in `box`; or if that is NULL, with the witness's own cell. */
static size_t put_changes(const inquiry *work, const cell *witness, const span *box)
{
    const float *row = add_witness(work, witness, work->reply);
    json_t *changes = json_array();
    for (size_t axis = 0; axis < work->domain->axis_count; axis++)
        if (witness[axis] != work->home[axis])
            json_array_append_new(
                changes,
                describe_axis(work, axis, box ? box[axis] : (span){witness[axis], witness[axis]},
                              witness, row));
    put(work, "changes", changes);
    if (box)
        put(work, "widened", describe_box(work, box, witness, row));
    return json_array_size(changes);
}

static void conclude_without_witness(const inquiry *work, bool proved, const char *crossing)
{
    put(work, "changes", json_array());
    if (proved)
        conclude(work, "impossible", "No allowed change takes the score %s. That is proved.",
                 crossing);
    else
        conclude(work, "unknown",
                 "Time ran out before any change was found that takes the score %s.", crossing);
}

static void find_by_widening(const inquiry *work, const change_query *change, cell *witness,
                             const char *crossing)
{
    g_autofree span *box = space_whole_box(work->domain);
    answer found = widen_until_met(work->engine, change, box, witness);
    if (found != ANSWER_YES) {
        conclude_without_witness(work, found == ANSWER_NO, crossing);
        return;
    }
    size_t count = put_changes(work, witness, box);
    conclude(work, "found",
             "Changing %zu feature%s takes the score %s. Widening proves no minimum.", count,
             count == 1 ? "" : "s", crossing);
}

static void find_exactly(const inquiry *work, const change_query *change, cell *witness,
                         const char *crossing)
{
    change_bounds bounds = solver_cheapest(work->engine, change, witness);
    bool fewest = change->metric == METRIC_FEWEST;
    double unit = fewest ? 1 : CHANGE_FULL_COST;
    double least = (double)bounds.least / unit, found = (double)bounds.found / unit;
    put(work, "cost",
        json_pack("{so? so?}", "at_least", bounds.least == INT64_MAX ? NULL : json_real(least),
                  "found", bounds.found == INT64_MAX ? NULL : json_real(found)));
    if (bounds.found == INT64_MAX) {
        conclude_without_witness(work, bounds.least == INT64_MAX, crossing);
        return;
    }
    size_t count = put_changes(work, witness, NULL);
    g_autofree char *distance = g_strdup_printf(", by a distance of %g,", found);
    g_autofree char *claim =
        g_strdup_printf("Changing %zu feature%s%s takes the score %s", count, count == 1 ? "" : "s",
                        fewest ? "" : distance, crossing);
    if (bounds.least == bounds.found)
        conclude(work, "minimal", "%s. It is proved that %s will not.", claim,
                 fewest ? "fewer" : "less");
    else
        conclude(work, "unknown", "%s. Time ran out: the minimum is from %g to %g.", claim, least,
                 found);
}

static void answer_counterfactual(const inquiry *work)
{
    bool fewest = work->query->method <= CHANGE_METHOD(FEWEST);
    change_metric metric = fewest ? METRIC_FEWEST : METRIC_SMALLEST;
    g_autofree int32_t *costs = change_costs(work->domain, work->row, metric);
    g_autofree cell *witness = space_locate(work->domain, work->row);
    g_autofree char *crossing =
        g_strdup_printf(is_above(work) ? "from %.4f to under %g" : "from %.4f to %g or more",
                        work->score, work->threshold);
    change_query change = {work->home, other_side(work), metric, costs};
    (work->query->method == CHANGE_METHOD(WIDEN) ? find_by_widening
                                                 : find_exactly)(work, &change, witness, crossing);
}

static void answer_why(const inquiry *work)
{
    g_autofree span *box = space_whole_box(work->domain);
    sufficiency found = find_sufficient_box(work->engine, work->home, other_side(work), box);
    add_witness(work, work->home, work->reply);
    put(work, "ranges", describe_box(work, box, NULL, NULL));
    put(work, "necessary", json_integer((json_int_t)found.necessary));
    put(work, "widest", json_boolean(found.widest));
    g_autofree char *claim = g_strdup_printf(
        "Any file within %zu range%s scores %s %g, whatever its other free features are",
        found.kept, found.kept == 1 ? "" : "s", is_above(work) ? "at least" : "under",
        work->threshold);
    if (found.necessary == found.kept)
        conclude(work, "minimal", "%s. It is proved that none can be dropped.", claim);
    else
        conclude(work, "unknown",
                 "%s. Time ran out: %zu are proved necessary, and others may not be.", claim,
                 found.necessary);
}

static margin_goal target_goal(const inquiry *work)
{
    double least = work->threshold - work->query->tolerance,
           most = work->threshold + work->query->tolerance;
    if (work->query->tolerance == 0)
        return work->query->below ? goal_below(most) : goal_at_least(least);
    return (margin_goal){least > 0 ? goal_at_least(least).least : INT64_MIN + 1,
                         most < 1 ? goal_at_least(most).least : INT64_MAX};
}

static json_t *describe_region(const inquiry *work, const region *found)
{
    margin_goal bounds = solver_bounds(work->engine, found->box);
    json_t *entry = json_pack(
        "{so? sf sf sf}", "guaranteed",
        found->guaranteed == ANSWER_UNKNOWN ? NULL : json_boolean(found->guaranteed == ANSWER_YES),
        "typical_score", ensemble_probability(found->typical), "no_score_under",
        ensemble_probability((double)bounds.least / SPACE_UNIT), "no_score_over",
        ensemble_probability((double)bounds.most / SPACE_UNIT));
    const float *row = add_witness(work, found->witness, entry);
    json_object_set_new(entry, "ranges", describe_box(work, found->box, found->witness, row));
    return entry;
}

static void answer_profile(const inquiry *work)
{
    const pb_malware_query *query = work->query;
    g_auto(profile) found = profile_explore(work->engine, target_goal(work),
                                            query->regions ? query->regions : DEFAULT_REGIONS,
                                            query->depth ? query->depth : DEFAULT_DEPTH);
    json_t *regions = json_array();
    guint count = found.regions->len;
    for (guint index = 0; index < count; index++)
        json_array_append_new(regions,
                              describe_region(work, &g_array_index(found.regions, region, index)));
    put(work, "regions", regions);
    put(work, "dead_ends", json_integer((json_int_t)found.dead_ends));
    g_autofree char *target =
        query->tolerance > 0
            ? g_strdup_printf("within %g of %g", query->tolerance, work->threshold)
            : g_strdup_printf(query->below ? "under %g" : "%g or more", work->threshold);
    if (count || found.cut_short)
        conclude(
            work, found.cut_short ? "unknown" : "found", "%s %u region%s where files score %s.",
            found.cut_short ? "Time ran out after" : "Found", count, count == 1 ? "" : "s", target);
    else
        conclude(work, "impossible", "No allowed features score %s. That is proved.", target);
}

static void answer_export(const inquiry *work)
{
    g_autoptr(GString) program = g_string_new(NULL);
    asp_write_model(program, work->domain, work->model->columns);
    if (work->query->threshold > 0)
        asp_write_goal(program, work->domain, target_goal(work));
    put(work, "program", json_string(program->str));
    conclude(work, "found", "The program has %zu trees over %zu features.",
             work->domain->tree_count, work->domain->axis_count);
}

/* A file is explained against the nearest edge of its band, and a profile is of the highest. */
static double choose_threshold(const pb_malware_query *query, double score)
{
    if (query->threshold > 0)
        return query->threshold;
    size_t band = query->question >= QUESTION(PROFILE) ? BAND_HIGH : band_of(score, 0);
    return score_bands[query->below ? BAND_MODERATE : MAX(band, BAND_MODERATE)].start;
}

json_t *question_answer(const malware_model *model, const pb_malware_query *query, const float *row,
                        ferrule_error *error)
{
    static void (*const answers[])(const inquiry *) = {[QUESTION(COUNTERFACTUAL)] =
                                                           answer_counterfactual,
                                                       [QUESTION(WHY)] = answer_why,
                                                       [QUESTION(PROFILE)] = answer_profile,
                                                       [QUESTION(EXPORT_ASP)] = answer_export};
    if (!row && query->question < QUESTION(PROFILE)) {
        error_format(error, FERRULE_INVALID, "that question is about a file; give one");
        return NULL;
    }
    int64_t start_us = g_get_monotonic_time();
    g_autofree feature_domain *domains = question_domains(model->columns, query, row, error);
    g_autoptr(space) domain = domains ? space_new(model->trees, domains, error) : NULL;
    if (!domain)
        return NULL;
    g_autoptr(solver) engine = solver_new(domain, query->clingo ? SOLVER_CLINGO : SOLVER_NATIVE,
                                          query->seconds > 0 ? query->seconds : DEFAULT_SECONDS);
    g_autofree cell *home = row ? space_locate(domain, row) : NULL;
    double score = row ? ensemble_probability(ensemble_margin(model->trees, row)) : NAN;
    double threshold = choose_threshold(query, score);
    g_autoptr(json_t) claimants = json_array();
    g_autoptr(GArray) witnesses = g_array_new(FALSE, FALSE, sizeof(float));
    g_autoptr(json_t) reply =
        json_pack("{sn sn so* sf sI ss ss}", "status", "summary", "score", json_real(score),
                  "threshold", threshold, "free_features", (json_int_t)domain->axis_count, "solver",
                  query->clingo ? "clingo" : "native", "model", model->sha256);
    inquiry work = {model, query,     row,   home,      domain,   engine,
                    score, threshold, reply, witnesses, claimants};
    answers[query->question](&work);
    put(&work, "seconds", json_real((double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC));
    if (engine->failure.status != FERRULE_OK) {
        error_format(error, engine->failure.status, "%s", engine->failure.message);
        return NULL;
    }
    return rescore_witnesses(&work, error) ? g_steal_pointer(&reply) : NULL;
}
