/* A leaf's weight, when each feature is known with probability t, is a product over the features on
 * its path: t if the row meets all that the path asks of the feature, plus (1 - t) times the share
 * of training rows that do. A feature's Shapley value is the integral over t of the derivative by
 * that feature (Owen, 1972). The integrand is a polynomial of a degree below the tree's depth, so
 * Gauss-Legendre quadrature is exact, and one walk of the tree serves every feature. */
#include "common/ml/ensemble.h"

typedef struct {
    double met, share;
} feature_factor;

typedef struct {
    const ensemble *model;
    const float *row;
    double *shares;
    feature_factor *factors;
    size_t count; /* of quadrature points */
    double points[ENSEMBLE_MAX_DEPTH / 2 + 1], weights[ENSEMBLE_MAX_DEPTH / 2 + 1];
} shapley_walk;

static size_t depth_of(const ensemble_node *nodes, const ensemble_node *node)
{
    if (!node->left)
        return 0;
    size_t left = depth_of(nodes, &nodes[node->left]),
           right = depth_of(nodes, &nodes[node->left + 1]);
    return 1 + MAX(left, right);
}

/* The roots of a Legendre polynomial, by Newton's method, moved to the range from 0 to 1. */
static void place_points(shapley_walk *walk)
{
    double degree = (double)walk->count;
    for (size_t index = 0; index < walk->count; index++) {
        double root = cos(G_PI * ((double)index + 0.75) / (degree + 0.5)), slope = 1;
        for (int round = 0; round < 8; round++) {
            double value = 1, previous = 0;
            for (size_t term = 0; term < walk->count; term++) {
                double order = (double)term;
                double next = ((2 * order + 1) * root * value - order * previous) / (order + 1);
                previous = value;
                value = next;
            }
            slope = degree * (root * value - previous) / (root * root - 1);
            root -= value / slope;
        }
        walk->points[index] = (1 - root) / 2;
        walk->weights[index] = 1 / ((1 - root * root) * slope * slope);
    }
}

/* `frame` starts with the path's weight at each point; the leaves' weighted sum is written next to
 * it, and the rest is for the levels below. A split on a feature that the path has met before
 * replaces the earlier factor, and takes back what that one will be credited with. */
static void visit(shapley_walk *walk, const ensemble_node *node, double *frame)
{
    size_t count = walk->count;
    double *sum = frame + count, *below = sum + count;
    for (size_t point = 0; point < count; point++)
        sum[point] = node->left ? 0 : frame[point] * node->value;
    if (!node->left)
        return;
    const ensemble_node *children = &ensemble_nodes(walk->model)[node->left];
    feature_factor *factor = &walk->factors[node->feature], old = *factor;
    bool right = ensemble_goes_right(walk->model, node, walk->row[node->feature]);
    for (size_t side = 0; side < 2; side++) {
        double share = children[side].cover / ((double)children[0].cover + children[1].cover);
        feature_factor new = *factor =
            (feature_factor){old.met * (side == right), old.share * share};
        for (size_t point = 0; point < count; point++) {
            double t = walk->points[point];
            below[point] = frame[point] * (new.met *t + new.share *(1 - t)) /
                           (old.met * t + old.share * (1 - t));
        }
        visit(walk, &children[side], below);
        for (size_t point = 0; point < count; point++) {
            double t = walk->points[point];
            sum[point] += below[count + point];
            walk->shares[node->feature] +=
                walk->weights[point] * below[count + point] *
                ((new.met - new.share) / (new.met *t + new.share *(1 - t)) -
                 (old.met - old.share) / (old.met * t + old.share * (1 - t)));
        }
    }
    *factor = old;
}

double ensemble_shapley_contributions(const ensemble *model, const float *row, double *shares)
{
    const ensemble_node *nodes = ensemble_nodes(model);
    size_t depth = 0;
    for (size_t index = 0; index < model->trees->len; index++) {
        size_t own = depth_of(nodes, &nodes[ensemble_tree_at(model, index)->root]);
        depth = MAX(depth, own);
    }
    g_autofree feature_factor *factors = g_new(feature_factor, model->width);
    for (size_t feature = 0; feature < model->width; feature++) {
        factors[feature] = (feature_factor){1, 1};
        shares[feature] = 0;
    }
    shapley_walk walk = {model, row, shares, factors, .count = depth / 2 + 1};
    place_points(&walk);
    g_autofree double *frames = g_new(double, 2 * walk.count * (depth + 1));
    for (size_t point = 0; point < walk.count; point++)
        frames[point] = 1;
    for (size_t index = 0; index < model->trees->len; index++)
        visit(&walk, &nodes[ensemble_tree_at(model, index)->root], frames);
    return ensemble_mean_margin(model);
}
