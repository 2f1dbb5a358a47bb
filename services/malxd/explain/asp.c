#include "services/malxd/explain/asp.h"

#include <stdlib.h>

/* Both features and trees' values are coded by order ("at least this"), so that clingo can reason
 * about bounds before anything is settled. */
static const char rules[] =
    "% from(F,C): the value of F lies in its interval C, or above it.\n"
    "from(F,0) :- feature(F,_).\n"
    "{ from(F,C) } :- feature(F,N), C = 1..N-1.\n"
    ":- from(F,C), C > 0, not from(F,C-1).\n"
    "in(F,C) :- from(F,C), not from(F,C+1).\n\n"
    "% at(T,N): the tree T passes through its node N.\n"
    "at(T,0) :- value(T,0,_).\n"
    "at(T,L) :- at(T,N), split(T,N,F,C,L), not from(F,C).\n"
    "at(T,L+1) :- at(T,N), split(T,N,F,C,L), from(F,C).\n\n"
    "% gives(T,R): T ends in a leaf of rank R or higher.\n"
    "gives(T,R) :- at(T,N), leaf(T,N,R), R > 0.\n"
    "gives(T,R-1) :- gives(T,R), R > 1.\n"
    "step(T,R,V-W) :- value(T,R,V), value(T,R-1,W).\n"
    "floor(B+S) :- base(B), S = #sum { V,T : value(T,0,V) }.\n\n"
    "% Add least(M) or most(M) to bound the scaled log-odds.\n"
    "#defined least/1. #defined most/1. #defined feature/2.\n"
    "#defined split/5. #defined leaf/3. #defined value/3.\n"
    ":- least(M), floor(B), #sum { D,T,R : gives(T,R), step(T,R,D) } < M-B.\n"
    ":- most(M), floor(B), #sum { D,T,R : gives(T,R), step(T,R,D) } > M-B.\n\n";

/* The finest power of ten at which every sum fits clingo's 32 bits. */
static double choose_scale(const space *domain)
{
    double extent = fabs((double)domain->base) / SPACE_UNIT + 50; /* and room for a goal */
    for (size_t tree = 0; tree < domain->tree_count; tree++) {
        double largest = 0;
        for (size_t index = domain->roots[tree]; index < domain->roots[tree + 1]; index++)
            if (!domain->nodes[index].left)
                largest = fmax(largest, fabs((double)domain->nodes[index].value));
        extent += 2 * largest / SPACE_UNIT;
    }
    return pow(10, floor(log10((1 << 30) / extent)));
}

static long scaled(int64_t margin, double scale)
{
    return lrint((double)margin / SPACE_UNIT * scale);
}

static int by_size(const void *first, const void *second)
{
    long one = *(const long *)first, other = *(const long *)second;
    return (one > other) - (one < other);
}

static void write_tree(GString *out, const space *domain, size_t tree, double scale)
{
    uint32_t root = domain->roots[tree], size = domain->roots[tree + 1] - root;
    const space_node *nodes = domain->nodes + root;
    g_autofree long *values = g_new(long, size);
    size_t count = 0, ranks = 0;
    for (size_t index = 0; index < size; index++)
        if (!nodes[index].left)
            values[count++] = scaled(nodes[index].value, scale);
    qsort(values, count, sizeof *values, by_size);
    for (size_t index = 0; index < count; index++) {
        if (ranks && values[ranks - 1] == values[index])
            continue;
        g_string_append_printf(out, "value(%zu,%zu,%ld).\n", tree, ranks, values[index]);
        values[ranks++] = values[index];
    }
    for (size_t index = 0; index < size; index++) {
        const space_node *node = &nodes[index];
        if (node->left) {
            g_string_append_printf(out, "split(%zu,%zu,%u,%u,%u).\n", tree, index, node->axis,
                                   node->cut, node->left - root);
            continue;
        }
        long *rank =
            bsearch(&(long){scaled(node->value, scale)}, values, ranks, sizeof *values, by_size);
        g_string_append_printf(out, "leaf(%zu,%zu,%td).\n", tree, index, rank - values);
    }
}

static void write_names(GString *out, const space *domain, const schema *names)
{
    g_string_append(out, "\n% interval(F,C,LEAST,MOST): the values that the code C stands for.\n");
    for (size_t index = 0; index < domain->axis_count; index++) {
        const space_axis *axis = &domain->axes[index];
        g_autofree char *name = g_strdup(names->features[axis->feature].name);
        for (char *letter = name; *letter; letter++)
            if (g_ascii_iscntrl(*letter) || *letter == '"' || *letter == '\\')
                *letter = '_';
        g_string_append_printf(out, "name(%zu,\"%s\").\n", index, name);
        for (cell code = 0; code < axis->count; code++)
            g_string_append_printf(out, "interval(%zu,%u,\"%.9g\",\"%.9g\").\n", index, code,
                                   axis->edges[code], space_cell_top(axis, code));
    }
    g_string_append(out, "#show.\n#show range(N,L,M) : in(F,C), name(F,N), interval(F,C,L,M).\n");
}

void asp_write_model(GString *out, const space *domain, const schema *names)
{
    double scale = choose_scale(domain);
    g_string_append_printf(out,
                           "%% ferrule-asp/1: %zu trees over %zu features.\n"
                           "%% Log-odds are multiplied by the scale, and rounded.\n\n%s"
                           "%% feature(F,INTERVALS). split(T,NODE,F,C,LEFT). leaf(T,NODE,RANK). "
                           "value(T,RANK,V).\nscale(%.0f).\nbase(%ld).\n",
                           domain->tree_count, domain->axis_count, rules, scale,
                           scaled(domain->base, scale));
    for (size_t axis = 0; axis < domain->axis_count; axis++)
        g_string_append_printf(out, "feature(%zu,%u).\n", axis, domain->axes[axis].count);
    for (size_t tree = 0; tree < domain->tree_count; tree++)
        write_tree(out, domain, tree, scale);
    if (names)
        write_names(out, domain, names);
    else
        g_string_append(out, "#show in/2.\n");
}

void asp_write_goal(GString *out, const space *domain, margin_goal goal)
{
    double scale = choose_scale(domain);
    long rounding = (long)domain->tree_count / 2 + 2;
    if (goal.least != INT64_MIN)
        g_string_append_printf(out, "least(%ld).\n", scaled(goal.least, scale) - rounding);
    if (goal.most != INT64_MAX)
        g_string_append_printf(out, "most(%ld).\n", scaled(goal.most, scale) + rounding);
}

void asp_write_box(GString *out, const space *domain, const span *box)
{
    for (size_t axis = 0; axis < domain->axis_count; axis++) {
        if (box[axis].low > 0)
            g_string_append_printf(out, ":- not from(%zu,%u).\n", axis, box[axis].low);
        if (box[axis].high + 1U < domain->axes[axis].count)
            g_string_append_printf(out, ":- from(%zu,%u).\n", axis, box[axis].high + 1U);
    }
}

void asp_write_costs(GString *out, const space *domain, const change_query *query)
{
    for (size_t axis = 0; axis < domain->axis_count; axis++) {
        const int32_t *costs = query->costs + domain->axes[axis].first;
        for (size_t cut = 1; cut < domain->axes[axis].count; cut++) {
            int32_t step = costs[cut] - costs[cut - 1];
            if (step)
                g_string_append_printf(out, ":~ %sfrom(%zu,%zu). [%d,%zu,%zu]\n",
                                       step < 0 ? "not " : "", axis, cut, abs(step), axis, cut);
        }
    }
}

void asp_write_exclusion(GString *out, const space *domain, const cell *point)
{
    g_string_append(out, ":- #true");
    for (size_t tree = 0; tree < domain->tree_count; tree++)
        g_string_append_printf(out, ", at(%zu,%td)", tree,
                               space_leaf(domain, tree, point) -
                                   &domain->nodes[domain->roots[tree]]);
    g_string_append(out, ".\n");
}
