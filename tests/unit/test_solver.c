/* The solvers against brute force, which scores every row of a small grid with the model itself. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "services/malxd/explain/procedures.h"
#include "tests/unit/forest_rig.h"

enum { MOST_WIDTH = 8, PATIENCE = 3600, QUERIES_PER_MODEL = 20 };

typedef struct {
    forest_shape shape;
    ensemble *model;
    space *domain;
    size_t count;
    float *rows;
    int64_t *margins;
    cell **points;
    GArray *witnesses; /* rows, for XGBoost to score */
    GArray *goals;
} world;

/* Some features are held at one value, and some have a narrowed range. */
static world world_new(random_source *random, forest_shape shape)
{
    g_autofree char *text = forest_text(random, shape);
    world made = {shape, forest_parse(text), .count = 1,
                  .witnesses = g_array_new(FALSE, FALSE, (guint)(shape.width * sizeof(float))),
                  .goals = g_array_new(FALSE, FALSE, sizeof(margin_goal))};
    feature_domain domains[MOST_WIDTH];
    for (size_t index = 0; index < shape.width; index++) {
        size_t least = random_below(random, 6) ? 0 : random_below(random, shape.values);
        domains[index] = (feature_domain){(double)least, (double)shape.values - 1, true};
        made.count *= shape.values - least;
    }
    made.domain = space_new(made.model, domains, NULL);
    made.rows = g_new(float, made.count *shape.width);
    made.margins = g_new(int64_t, made.count);
    made.points = g_new(cell *, made.count);
    for (size_t number = 0; number < made.count; number++) {
        float *row = made.rows + number * shape.width;
        for (size_t index = 0, rest = number; index < shape.width; index++) {
            size_t choices = shape.values - (size_t)domains[index].least;
            row[index] = (float)(shape.values - 1 - rest % choices);
            rest /= choices;
        }
        made.margins[number] = llrint(ensemble_margin(made.model, row) * SPACE_UNIT);
        made.points[number] = space_locate(made.domain, row);
    }
    return made;
}

static void claim(world *small, const cell *witness, margin_goal goal)
{
    float row[MOST_WIDTH];
    space_realise(small->domain, witness, NULL, row);
    assert_true(goal_is_met(goal, llrint(ensemble_margin(small->model, row) * SPACE_UNIT)));
    g_array_append_vals(small->witnesses, row, 1);
    g_array_append_val(small->goals, goal);
}

static void world_clear(world *small)
{
    g_autofree double *margins = g_new(double, small->goals->len + 1);
    assert_true(small->goals->len == 0 ||
                ensemble_rescore(small->model, (float *)small->witnesses->data, small->goals->len,
                                 margins, NULL));
    for (guint index = 0; index < small->goals->len; index++) {
        margin_goal goal = g_array_index(small->goals, margin_goal, index);
        assert_true(margins[index] >= (double)goal.least / SPACE_UNIT - 1e-5);
        assert_true(margins[index] <= (double)goal.most / SPACE_UNIT + 1e-5);
    }
    for (size_t number = 0; number < small->count; number++)
        g_free(small->points[number]);
    g_free(small->points);
    g_free(small->margins);
    g_free(small->rows);
    g_array_unref(small->witnesses);
    g_array_unref(small->goals);
    space_free(small->domain);
    ensemble_free(small->model);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(world, world_clear)

static bool is_inside(const world *small, const span *box, const cell *point)
{
    for (size_t axis = 0; axis < small->domain->axis_count; axis++)
        if (point[axis] < box[axis].low || point[axis] > box[axis].high)
            return false;
    return true;
}

static size_t count_meeting(const world *small, const span *box, margin_goal goal)
{
    size_t count = 0;
    for (size_t number = 0; number < small->count; number++)
        count += goal_is_met(goal, small->margins[number]) &&
                 is_inside(small, box, small->points[number]);
    return count;
}

/* Goals end at or next to margins that occur, often the most extreme ones. Coarse margins are
 * exact, so there "next to" is the very next number. */
static margin_goal choose_goal(const world *small, random_source *random, bool may_close)
{
    int sign = random_below(random, 2) ? 1 : -1;
    int64_t edge = INT64_MIN, hair = small->shape.coarse ? (int64_t)random_below(random, 2) : 1000;
    for (size_t draws = (size_t)1 << random_below(random, 14); draws > 0; draws--) {
        int64_t margin = sign * small->margins[random_below(random, small->count)];
        edge = MAX(edge, margin);
    }
    edge = sign * edge + (random_below(random, 2) ? hair : -hair);
    if (may_close && random_below(random, 3) == 0)
        return (margin_goal){edge, edge + (int64_t)(SPACE_UNIT / 100)};
    return sign > 0 ? (margin_goal){edge, INT64_MAX} : (margin_goal){INT64_MIN, edge};
}

static bool check_reach(world *small, random_source *random, solver **engines, size_t count)
{
    g_autofree span *box = space_whole_box(small->domain);
    for (size_t axis = 0; axis < small->domain->axis_count; axis++)
        if (random_below(random, 4) == 0)
            box[axis] = span_side(box[axis], (cell)(1 + random_below(random, box[axis].high)),
                                  random_below(random, 2));
    margin_goal goal = choose_goal(small, random, true);
    bool expected = count_meeting(small, box, goal) > 0;
    for (size_t index = 0; index < count; index++) {
        cell witness[MOST_WIDTH + 1] = {0};
        assert_int_equal(solver_reach(engines[index], box, goal, witness),
                         expected ? ANSWER_YES : ANSWER_NO);
        assert_true(is_inside(small, box, witness));
        if (expected)
            claim(small, witness, goal);
    }
    return expected;
}

static bool check_cheapest(world *small, random_source *random, solver **engines, size_t count)
{
    size_t start = random_below(random, small->count);
    change_metric metric = random_below(random, 2) ? METRIC_FEWEST : METRIC_SMALLEST;
    g_autofree int32_t *costs =
        change_costs(small->domain, small->rows + start * small->shape.width, metric);
    change_query query = {small->points[start], choose_goal(small, random, false), metric, costs};
    int64_t expected = INT64_MAX;
    for (size_t number = 0; number < small->count; number++)
        if (goal_is_met(query.goal, small->margins[number]))
            expected = MIN(expected, change_cost(small->domain, costs, small->points[number]));
    for (size_t index = 0; index < count; index++) {
        cell witness[MOST_WIDTH + 1];
        change_bounds bounds = solver_cheapest(engines[index], &query, witness);
        assert_int_equal(bounds.least, expected);
        assert_int_equal(bounds.found, expected);
        if (expected != INT64_MAX) {
            assert_int_equal(change_cost(small->domain, costs, witness), expected);
            claim(small, witness, query.goal);
        }
    }
    return expected != INT64_MAX;
}

static void compare(forest_shape shape, size_t queries, size_t engine_count)
{
    random_source random = {queries};
    size_t satisfiable = 0;
    for (size_t asked = 0; asked < queries; shape.coarse = !shape.coarse) {
        g_auto(world) small = world_new(&random, shape);
        g_autoptr(solver) native = solver_new(small.domain, SOLVER_NATIVE, PATIENCE);
        g_autoptr(solver) clingo = solver_new(small.domain, SOLVER_CLINGO, PATIENCE);
        for (size_t end = asked + QUERIES_PER_MODEL; asked < end; asked++)
            satisfiable += (asked % 2 ? check_reach : check_cheapest)(
                &small, &random, (solver *[]){native, clingo}, engine_count);
    }
    assert_in_range(satisfiable, queries / 2, queries - queries / 10);
}

static void native_clingo_and_brute_force_agree_on_a_thousand_queries(void **state)
{
    compare((forest_shape){.width = 5, .values = 4, .trees = 8, .leaves = 6}, 1000, 2);
}

static void native_and_brute_force_agree_on_models_that_need_a_search(void **state)
{
    compare((forest_shape){.width = 7, .values = 4, .trees = 30, .leaves = 10}, 400, 1);
}

static const forest_shape modest = {.width = 5, .values = 5, .trees = 12, .leaves = 7};

static void a_sufficient_box_guarantees_its_result_and_cannot_grow(void **state)
{
    random_source random = {2};
    for (int round = 0; round < 30; round++) {
        g_auto(world) small = world_new(&random, modest);
        g_autoptr(solver) engine =
            solver_new(small.domain, round < 2 ? SOLVER_CLINGO : SOLVER_NATIVE, PATIENCE);
        size_t start = random_below(&random, small.count);
        margin_goal escape = small.margins[start] >= 0 ? goal_below(0.5) : goal_at_least(0.5);
        span box[MOST_WIDTH + 1];
        sufficiency found = find_sufficient_box(engine, small.points[start], escape, box);
        assert_true(found.widest && found.necessary == found.kept);
        assert_true(is_inside(&small, box, small.points[start]));
        assert_int_equal(count_meeting(&small, box, escape), 0);
        for (size_t axis = 0; axis < small.domain->axis_count; axis++) {
            span own = box[axis];
            box[axis].low -= own.low > 0;
            assert_true(own.low == 0 || count_meeting(&small, box, escape) > 0);
            box[axis] = (span){own.low, own.high + 1};
            assert_true(own.high + 1U == small.domain->axes[axis].count ||
                        count_meeting(&small, box, escape) > 0);
            box[axis] = own;
        }
    }
}

static void a_full_profile_divides_the_goal_into_guaranteed_regions(void **state)
{
    random_source random = {3};
    for (int round = 0; round < 20; round++) {
        g_auto(world) small = world_new(&random, modest);
        g_autoptr(solver) engine = solver_new(small.domain, SOLVER_NATIVE, PATIENCE);
        g_autofree span *whole = space_whole_box(small.domain);
        margin_goal goal = choose_goal(&small, &random, true), anything = {INT64_MIN, INT64_MAX};
        g_auto(profile) found = profile_explore(engine, goal, SIZE_MAX, UINT_MAX);
        size_t covered = 0;
        for (guint index = 0; index < found.regions->len; index++) {
            const region *part = &g_array_index(found.regions, region, index);
            size_t meeting = count_meeting(&small, part->box, goal);
            assert_int_equal(part->guaranteed, ANSWER_YES);
            assert_int_equal(meeting, count_meeting(&small, part->box, anything));
            claim(&small, part->witness, goal);
            covered += meeting;
        }
        assert_int_equal(covered, count_meeting(&small, whole, goal));
    }
}

static void widening_finds_a_witness_whenever_there_is_one(void **state)
{
    random_source random = {4};
    for (int round = 0; round < 30; round++) {
        g_auto(world) small = world_new(&random, modest);
        g_autoptr(solver) engine = solver_new(small.domain, SOLVER_NATIVE, PATIENCE);
        g_autofree int32_t *costs = change_costs(small.domain, small.rows, METRIC_SMALLEST);
        change_query query = {small.points[0], choose_goal(&small, &random, false), METRIC_SMALLEST,
                              costs};
        g_autofree span *box = space_whole_box(small.domain);
        bool possible = count_meeting(&small, box, query.goal) > 0;
        cell witness[MOST_WIDTH + 1];
        assert_int_equal(widen_until_met(engine, &query, box, witness),
                         possible ? ANSWER_YES : ANSWER_NO);
        assert_true(is_inside(&small, box, witness) && is_inside(&small, box, query.home));
        if (possible)
            claim(&small, witness, query.goal);
    }
}

static void with_no_time_the_answer_is_unknown_and_its_bounds_hold(void **state)
{
    random_source random = {5};
    g_auto(world) small = world_new(&random, (forest_shape){7, 4, 30, 10, false});
    g_autoptr(solver) hurried = solver_new(small.domain, SOLVER_NATIVE, 0);
    g_autoptr(solver) patient = solver_new(small.domain, SOLVER_NATIVE, PATIENCE);
    size_t unknown = 0;
    for (int round = 0; round < 50; round++) {
        change_metric metric = round % 2 ? METRIC_FEWEST : METRIC_SMALLEST;
        g_autofree int32_t *costs = change_costs(small.domain, small.rows, metric);
        change_query query = {small.points[0], choose_goal(&small, &random, false), metric, costs};
        cell witness[MOST_WIDTH + 1];
        change_bounds bounds = solver_cheapest(hurried, &query, witness);
        assert_in_range(solver_cheapest(patient, &query, witness).found, bounds.least,
                        bounds.found);
        unknown += bounds.least != bounds.found;
    }
    assert_true(unknown > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(native_clingo_and_brute_force_agree_on_a_thousand_queries),
        cmocka_unit_test(native_and_brute_force_agree_on_models_that_need_a_search),
        cmocka_unit_test(a_sufficient_box_guarantees_its_result_and_cannot_grow),
        cmocka_unit_test(a_full_profile_divides_the_goal_into_guaranteed_regions),
        cmocka_unit_test(widening_finds_a_witness_whenever_there_is_one),
        cmocka_unit_test(with_no_time_the_answer_is_unknown_and_its_bounds_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
