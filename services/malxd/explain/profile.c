/* A box is divided at the threshold that moves its typical margin furthest towards the goal, for
 * the share of training rows that it keeps; without that share, regions would be corners that no
 * real file visits. That half is followed first, and if the solver finds it empty the search backs
 * into the other. Halves that were passed over wait their turn, the earliest first, so that regions
 * differ at the top. */
#include "services/malxd/explain/procedures.h"

enum { EFFORT = 2000 };

typedef struct {
    span *box;
    unsigned depth;
} pending_box;

/* What the splits at one cut add up to. Each pair is for the left side and the right. */
typedef struct {
    double effects[2]; /* on the typical margin, if the box kept only that side */
    double weights[2];
} cut_tally;

typedef struct {
    solver *engine;
    margin_goal goal;
    unsigned deepest;
    GArray *waiting; /* of pending_box */
    profile found;
    cut_tally *tallies; /* in the table of all cells */
} exploration;

/* The mean of the node's leaves within the box. `weight` is the share of the box that gets here. */
static double weigh(const exploration *work, const span *box, const space_node *node, double weight)
{
    const space *domain = work->engine->domain;
    node = space_descend(domain, node, box);
    if (!node->left)
        return (double)node->value / SPACE_UNIT;
    double share = node->right_share;
    double left = weigh(work, box, &domain->nodes[node->left], weight * (1 - share));
    double right = weigh(work, box, &domain->nodes[node->left + 1], weight * share);
    double mean = left + share * (right - left);
    cut_tally *tally = &work->tallies[domain->axes[node->axis].first + node->cut];
    tally->effects[0] += weight * (left - mean);
    tally->effects[1] += weight * (right - mean);
    tally->weights[0] += weight * (1 - share);
    tally->weights[1] += weight * share;
    return mean;
}

static double typical_margin(const exploration *work, const span *box)
{
    const space *domain = work->engine->domain;
    memset(work->tallies, 0, domain->cell_count * sizeof *work->tallies);
    double margin = (double)domain->base / SPACE_UNIT;
    for (size_t tree = 0; tree < domain->tree_count; tree++)
        margin += weigh(work, box, &domain->nodes[domain->roots[tree]], 1);
    return margin;
}

static double appeal(margin_goal goal, double margin)
{
    if (goal.most == INT64_MAX || goal.least == INT64_MIN)
        return goal.most == INT64_MAX ? margin : -margin;
    return -fabs(margin - ((double)goal.least + (double)goal.most) / 2 / SPACE_UNIT);
}

typedef struct {
    branching choice;
    double worth;
} candidate;

/* Keeping the cells on one side of a cut also decides all the splits before it. */
static void try_cuts(const exploration *work, size_t axis, span cells, bool right, double margin,
                     candidate *best)
{
    const cut_tally *tallies = work->tallies + work->engine->domain->axes[axis].first;
    double moved = margin, kept = 1;
    for (int step = 0; step < cells.high - cells.low; step++) {
        cell cut = (cell)(right ? cells.low + 1 + step : cells.high - step);
        const double *weights = tallies[cut].weights;
        if (weights[right] == 0)
            continue;
        moved += tallies[cut].effects[right];
        kept = fmin(kept, weights[right] / (weights[0] + weights[1]));
        double worth = (appeal(work->goal, moved) - appeal(work->goal, margin)) * sqrt(kept);
        if (worth > best->worth)
            *best = (candidate){{axis, cut, right}, worth};
    }
}

/* After typical_margin. */
static branching choose_cut(const exploration *work, const span *box, double margin)
{
    candidate best = {.worth = -INFINITY};
    for (size_t axis = 0; axis < work->engine->domain->axis_count; axis++) {
        try_cuts(work, axis, box[axis], false, margin, &best);
        try_cuts(work, axis, box[axis], true, margin, &best);
    }
    return best.choice;
}

static answer is_guaranteed(const exploration *work, const span *box, const cell *witness)
{
    margin_goal goal = work->goal;
    g_autofree cell *probe =
        g_memdup2(witness, (work->engine->domain->axis_count + 1) * sizeof *probe);
    answer escapes = ANSWER_NO;
    if (goal.least != INT64_MIN)
        escapes = solver_reach(work->engine, box, (margin_goal){INT64_MIN, goal.least - 1}, probe);
    if (goal.most != INT64_MAX && escapes == ANSWER_NO)
        escapes = solver_reach(work->engine, box, (margin_goal){goal.most + 1, INT64_MAX}, probe);
    return escapes == ANSWER_UNKNOWN ? escapes : escapes == ANSWER_NO ? ANSWER_YES : ANSWER_NO;
}

/* Follows one box down to a region, unless it turns out to be empty. */
static void descend(exploration *work, pending_box start)
{
    size_t axes = work->engine->domain->axis_count + 1;
    g_autofree span *box = start.box;
    g_autofree cell *witness = g_new0(cell, axes);
    for (unsigned depth = start.depth;; depth++) {
        work->engine->effort = 0;
        answer reachable = solver_reach(work->engine, box, work->goal, witness);
        if (reachable != ANSWER_YES) {
            work->found.dead_ends += reachable == ANSWER_NO;
            work->found.cut_short |= reachable == ANSWER_UNKNOWN;
            return;
        }
        work->engine->effort = EFFORT;
        region here = {box, witness, is_guaranteed(work, box, witness), typical_margin(work, box)};
        branching choice = choose_cut(work, box, here.typical);
        bool unfinished = here.guaranteed != ANSWER_YES && depth < work->deepest && choice.cut;
        if (!unfinished || !solver_has_time(work->engine)) {
            work->found.cut_short |= unfinished;
            g_array_append_val(work->found.regions, here);
            box = NULL;
            witness = NULL;
            return;
        }
        pending_box other = {g_memdup2(box, axes * sizeof *box), depth + 1};
        other.box[choice.axis] = span_side(box[choice.axis], choice.cut, !choice.right_first);
        box[choice.axis] = span_side(box[choice.axis], choice.cut, choice.right_first);
        g_array_append_val(work->waiting, other);
    }
}

profile profile_explore(solver *engine, margin_goal goal, size_t count, unsigned depth)
{
    g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(pending_box));
    g_autofree cut_tally *tallies = g_new(cut_tally, engine->domain->cell_count + 1);
    exploration work = {
        engine, goal, depth, waiting, {.regions = g_array_new(FALSE, FALSE, sizeof(region))},
        tallies};
    g_array_append_vals(waiting, &(pending_box){space_whole_box(engine->domain), 0}, 1);
    for (guint next = 0;
         waiting->len && work.found.regions->len < count && !work.found.cut_short;) {
        pending_box start = g_array_index(waiting, pending_box, next);
        guint before = work.found.regions->len;
        g_array_remove_index(waiting, next);
        descend(&work, start);
        next = work.found.regions->len > before ? 0 : waiting->len - 1;
    }
    for (guint index = 0; index < waiting->len; index++)
        g_free(g_array_index(waiting, pending_box, index).box);
    engine->effort = 0;
    return work.found;
}

void profile_clear(profile *found)
{
    for (guint index = 0; index < found->regions->len; index++) {
        g_free(g_array_index(found->regions, region, index).box);
        g_free(g_array_index(found->regions, region, index).witness);
    }
    g_array_unref(found->regions);
}
