#include "services/malxd/explain/space.h"

#include <float.h>
#include <stdlib.h>

enum { MOST_NODES = 1 << 24, DEEPEST = 1024, NO_AXIS = UINT16_MAX };

#define LARGEST_MARGIN 1e8

typedef struct {
    const ensemble *model;
    const feature_domain *domains;
    space *built;
    uint16_t *axis_of; /* for each feature */
    GArray *nodes;
    span *box; /* what the path so far allows */
} builder;

static float least_of(const feature_domain *domain)
{
    return (float)(domain->whole ? ceil(domain->least) : domain->least);
}

static float most_of(const feature_domain *domain)
{
    return (float)(domain->whole ? floor(domain->most) : domain->most);
}

static void add_cut(GArray **cuts, const feature_domain *domain, float threshold)
{
    float cut = domain->whole ? ceilf(threshold) + 0.0F : threshold; /* never -0 */
    if (!(cut > least_of(domain) && cut <= most_of(domain)))
        return;
    if (!*cuts)
        *cuts = g_array_new(FALSE, FALSE, sizeof(float));
    g_array_append_val(*cuts, cut);
}

static void add_cuts(const builder *work, const ensemble_node *split, GArray **cuts)
{
    const feature_domain *domain = &work->domains[split->feature];
    if (!split->categorical) {
        add_cut(cuts, domain, split->threshold);
        return;
    }
    bool previous = false;
    for (uint32_t value = 0; value <= ensemble_category_limit(work->model, split); value++) {
        bool member = ensemble_goes_right(work->model, split, (float)value);
        if (member != previous)
            add_cut(cuts, domain, (float)value);
        previous = member;
    }
}

static int by_size(const void *first, const void *second)
{
    float one = *(const float *)first, other = *(const float *)second;
    return (one > other) - (one < other);
}

static bool add_axis(builder *work, size_t feature, GArray *cuts, GArray *edges)
{
    const feature_domain *domain = &work->domains[feature];
    space_axis axis = {
        .feature = feature, .first = edges->len, .most = most_of(domain), .whole = domain->whole};
    g_array_append_vals(edges, &(float){least_of(domain)}, 1);
    qsort(cuts->data, cuts->len, sizeof(float), by_size);
    for (guint index = 0; index < cuts->len; index++)
        if (g_array_index(cuts, float, index) != g_array_index(edges, float, edges->len - 1))
            g_array_append_val(edges, g_array_index(cuts, float, index));
    axis.count = edges->len - axis.first;
    g_array_append_vals(edges, &(float){INFINITY}, 1);
    work->axis_of[feature] = (uint16_t)work->built->axis_count;
    work->built->axes[work->built->axis_count++] = axis;
    return axis.count <= UINT16_MAX;
}

static bool find_axes(builder *work)
{
    space *built = work->built;
    g_autofree GArray **cuts = g_new0(GArray *, built->width);
    const ensemble_node *nodes = ensemble_nodes(work->model);
    for (size_t index = 0; index < work->model->nodes->len; index++)
        if (nodes[index].left)
            add_cuts(work, &nodes[index], &cuts[nodes[index].feature]);
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(float));
    bool fits = true;
    for (size_t feature = 0; feature < built->width; feature++) {
        const feature_domain *domain = &work->domains[feature];
        built->fixed[feature] =
            isnan(domain->least) ? NAN : fmaxf(fminf(0, most_of(domain)), least_of(domain));
        work->axis_of[feature] = NO_AXIS;
        if (cuts[feature]) {
            fits &= add_axis(work, feature, cuts[feature], edges);
            g_array_unref(cuts[feature]);
        }
    }
    built->cell_count = edges->len;
    built->edges = (float *)(void *)g_array_free(edges, FALSE);
    for (size_t axis = 0; axis < built->axis_count; axis++)
        built->axes[axis].edges = built->edges + built->axes[axis].first;
    return fits;
}

/* The first of `cells` that the split sends the other way than the lowest; 0 if there is none. */
static cell find_cut(const builder *work, const ensemble_node *split, const space_axis *axis,
                     span cells)
{
    bool lowest = ensemble_goes_right(work->model, split, axis->edges[cells.low]);
    if (split->categorical) {
        for (size_t index = cells.low; index <= cells.high; index++)
            if (ensemble_goes_right(work->model, split, axis->edges[index]) != lowest)
                return (cell)index;
        return 0;
    }
    if (lowest || axis->edges[cells.high] < split->threshold)
        return 0;
    while (cells.high - cells.low > 1) {
        cell middle = (cell)((cells.low + cells.high) / 2);
        *(axis->edges[middle] < split->threshold ? &cells.low : &cells.high) = middle;
    }
    return cells.high;
}

/* Of a categorical split's rows, each side's are taken to be spread evenly over its cells. */
static float right_share(const builder *work, const ensemble_node *split, const space_axis *axis,
                         span cells, cell cut)
{
    const ensemble_node *children = &ensemble_nodes(work->model)[split->left];
    if (!split->categorical)
        return children[1].cover / split->cover;
    float all[2] = {0}, beyond[2] = {0};
    for (size_t index = cells.low; index <= cells.high; index++) {
        bool side = ensemble_goes_right(work->model, split, axis->edges[index]);
        all[side]++;
        beyond[side] += index >= cut ? 1 : 0;
    }
    return (children[0].cover * beyond[0] / all[0] + children[1].cover * beyond[1] / all[1]) /
           split->cover;
}

static bool copy_node(builder *work, const ensemble_node *node, guint place, unsigned depth)
{
    cell cut = 0;
    uint16_t axis = NO_AXIS;
    while (node->left) {
        axis = work->axis_of[node->feature];
        float value = work->built->fixed[node->feature];
        if (axis != NO_AXIS) {
            if ((cut = find_cut(work, node, &work->built->axes[axis], work->box[axis])))
                break;
            value = work->built->axes[axis].edges[work->box[axis].low];
        }
        node = &ensemble_nodes(
            work->model)[node->left + ensemble_goes_right(work->model, node, value)];
    }
    space_node *copy = &g_array_index(work->nodes, space_node, place);
    if (!node->left) {
        *copy = (space_node){.value = llrint(node->value * SPACE_UNIT)};
        return true;
    }
    guint left = work->nodes->len;
    span cells = work->box[axis];
    *copy =
        (space_node){left, axis, cut, .open = cells,
                     .right_share = right_share(work, node, &work->built->axes[axis], cells, cut)};
    g_array_set_size(work->nodes, left + 2);
    bool fits = left < MOST_NODES && depth < DEEPEST;
    for (guint side = 0; fits && side < 2; side++) { /* the same split again, on fewer cells */
        work->box[axis] = span_side(cells, cut, side);
        fits = copy_node(work, node, left + side, depth + 1);
    }
    work->box[axis] = cells;
    return fits;
}

/* A tree that has shrunk to a leaf joins the base. */
static bool copy_trees(builder *work)
{
    space *built = work->built;
    double reach = fabs(work->model->base);
    built->base = llrint(work->model->base * SPACE_UNIT);
    for (size_t index = 0; index < work->model->trees->len; index++) {
        const ensemble_tree *tree = ensemble_tree_at(work->model, index);
        const ensemble_node *nodes = ensemble_nodes(work->model) + tree->root;
        for (size_t node = 0; node < tree->size; node++)
            reach += fabs(nodes[node].value);
        guint root = work->nodes->len;
        g_array_set_size(work->nodes, root + 1);
        if (reach > LARGEST_MARGIN || !copy_node(work, nodes, root, 0))
            return false;
        if (work->nodes->len > root + 1) {
            built->roots[built->tree_count++] = root;
        } else {
            built->base += g_array_index(work->nodes, space_node, root).value;
            g_array_set_size(work->nodes, root);
        }
    }
    built->node_count = built->roots[built->tree_count] = work->nodes->len;
    return true;
}

static void index_users(space *built)
{
    uint32_t *starts = built->user_starts = g_new0(uint32_t, built->cell_count + 1);
    built->users = g_new(uint32_t, built->node_count / 2 + 1);
    for (size_t index = 0; index < built->node_count; index++)
        if (built->nodes[index].left)
            starts[built->axes[built->nodes[index].axis].first + built->nodes[index].cut]++;
    for (size_t index = 1; index <= built->cell_count; index++)
        starts[index] += starts[index - 1];
    for (uint32_t tree = 0; tree < built->tree_count; tree++) {
        for (size_t index = built->roots[tree]; index < built->roots[tree + 1]; index++) {
            const space_node *node = &built->nodes[index];
            if (node->left)
                built->users[--starts[built->axes[node->axis].first + node->cut]] = tree;
        }
    }
}

space *space_new(const ensemble *model, const feature_domain *domains, ferrule_error *error)
{
    g_autoptr(space) built = g_new(space, 1);
    *built = (space){.width = model->width,
                     .axes = g_new(space_axis, model->width),
                     .roots = g_new(uint32_t, model->trees->len + 1),
                     .fixed = g_new(float, model->width)};
    g_autofree uint16_t *axis_of = g_new(uint16_t, model->width);
    builder work = {model, domains, built, axis_of,
                    .nodes =
                        g_array_sized_new(FALSE, FALSE, sizeof(space_node), model->nodes->len)};
    bool fits = find_axes(&work);
    g_autofree span *box = work.box = space_whole_box(built);
    fits = fits && copy_trees(&work);
    built->nodes = (space_node *)(void *)g_array_free(work.nodes, FALSE);
    if (!fits) {
        error_format(error, FERRULE_INVALID,
                     "the model is too large to explain; hold more of its features with --hold");
        return NULL;
    }
    index_users(built);
    return g_steal_pointer(&built);
}
