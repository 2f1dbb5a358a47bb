#include "services/vulnd/code/engine/explore.h"

enum { FEWEST_SITES = 256, SITES_PER_STEP = 8 };

typedef struct choice {
    struct choice *parent, *ways[2];
    uint32_t site;
    bool is_exhausted;
} choice;

typedef enum { WAY_BARREN, WAY_FRUITFUL, WAY_UNTRIED } promise;

struct explorer {
    arena *pool;
    const code_function *function;
    choice *root, *at;
    choice *last_novelty;   /* on this path */
    uint8_t (*promises)[2]; /* by a hash of the fork's position; a collision costs only effort */
    uint32_t sites;
    uint32_t random;
    unsigned staleness;
    bool found_own_way;
};

explorer *explorer_new(void)
{
    explorer *paths = g_new0(explorer, 1);
    paths->pool = arena_new();
    return paths;
}

void explorer_free(explorer *paths)
{
    arena_free(paths->pool);
    g_free(paths);
}

void explorer_focus(explorer *paths, const code_function *function)
{
    arena_reset(paths->pool);
    *paths = (explorer){.pool = paths->pool, .function = function, .random = 1};
    paths->root = paths->at = ARENA_NEW(paths->pool, choice);
    paths->sites = FEWEST_SITES + function->flow->count * SITES_PER_STEP + 1;
    paths->promises = arena_take(paths->pool, paths->sites * sizeof *paths->promises);
    memset(paths->promises, WAY_UNTRIED, paths->sites * sizeof *paths->promises);
}

static bool is_exhausted(const choice *way)
{
    return way && way->is_exhausted;
}

static bool pick(explorer *paths, const choice *here)
{
    const uint8_t *promises = paths->promises[here->site];
    if (is_exhausted(here->ways[0]) || is_exhausted(here->ways[1]))
        return is_exhausted(here->ways[0]);
    if (promises[0] != promises[1])
        return promises[1] > promises[0];
    paths->random = paths->random * 1664525 + 1013904223;
    return paths->random >> 30 & 1;
}

bool explorer_choose(explorer *paths, const code_node *node, bool stopped)
{
    if (stopped)
        return false;
    choice *here = paths->at;
    here->site = (node->start * 2654435761U + node->end * 40503U + node->line) % paths->sites;
    bool way = pick(paths, here);
    if (!here->ways[way]) {
        here->ways[way] = ARENA_NEW(paths->pool, choice);
        here->ways[way]->parent = here;
    }
    paths->at = here->ways[way];
    uint8_t *promised = &paths->promises[here->site][way];
    if (*promised == WAY_UNTRIED) {
        *promised = WAY_FRUITFUL;
        paths->last_novelty = paths->at;
        paths->found_own_way |=
            node->start >= paths->function->start && node->end <= paths->function->end;
    }
    return way;
}

bool explorer_finish_path(explorer *paths)
{
    bool fruitful = false;
    paths->at->is_exhausted = true;
    for (choice *way = paths->at, *fork; (fork = way->parent); way = fork) {
        fruitful |= way == paths->last_novelty;
        paths->promises[fork->site][way == fork->ways[1]] = fruitful ? WAY_FRUITFUL : WAY_BARREN;
        fork->is_exhausted = is_exhausted(fork->ways[0]) && is_exhausted(fork->ways[1]);
    }
    paths->staleness = paths->found_own_way ? 0 : paths->staleness + 1;
    paths->found_own_way = false;
    paths->last_novelty = NULL;
    paths->at = paths->root;
    return !paths->root->is_exhausted;
}

unsigned explorer_staleness(const explorer *paths)
{
    return paths->staleness;
}
