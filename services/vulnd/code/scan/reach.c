/* A search backwards along mentions, from a name to whatever uses it. A mention may be a call or an
 * address that is stored, and namesakes are not told apart, so the answer errs on the wide side. */
#include "services/vulnd/code/scan/reach.h"

typedef struct {
    GHashTable *users; /* name to a GPtrArray of the names that mention it */
    const char *user;
} survey;

static bool is_global_name(const code_node *node)
{
    return node->kind == NODE_NAME && !node->variable;
}

static bool note_mention(const code_node *node, void *context)
{
    const survey *state = context;
    if (!is_global_name(node))
        return false;
    GPtrArray *users = g_hash_table_lookup(state->users, node->name);
    if (!users)
        g_hash_table_insert(state->users, (void *)node->name, users = g_ptr_array_new());
    g_ptr_array_add(users, (void *)state->user);
    return false;
}

static void note_mentions(GHashTable *users, const code_unit *unit)
{
    for (guint i = 0; i < unit->functions->len; i++) {
        const code_function *function = unit->functions->pdata[i];
        code_node_find(function->body, note_mention, &(survey){users, function->name});
    }
    for (guint i = 0; i < unit->globals->len; i++) {
        const code_variable *global = unit->globals->pdata[i];
        if (global->initialiser)
            code_node_find(global->initialiser, note_mention, &(survey){users, global->name});
    }
}

static void add_definitions(GPtrArray *names, const code_unit *unit)
{
    for (guint i = 0; i < unit->functions->len; i++)
        g_ptr_array_add(names, (void *)((const code_function *)unit->functions->pdata[i])->name);
    for (guint i = 0; i < unit->globals->len; i++)
        g_ptr_array_add(names, (void *)((const code_variable *)unit->globals->pdata[i])->name);
}

GHashTable *code_reach_new(const GPtrArray *units, const GPtrArray *targets)
{
    g_autoptr(GHashTable) users =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < units->len; i++)
        note_mentions(users, units->pdata[i]);
    for (guint i = 0; i < targets->len; i++)
        add_definitions(names, targets->pdata[i]);
    GHashTable *reach = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < names->len; i++) {
        GPtrArray *more = g_hash_table_lookup(users, names->pdata[i]);
        if (g_hash_table_add(reach, names->pdata[i]) && more)
            g_ptr_array_extend(names, more, NULL, NULL);
    }
    return reach;
}

static bool is_in_reach(const code_node *node, void *reach)
{
    return is_global_name(node) && g_hash_table_contains(reach, node->name);
}

bool code_reach_holds(GHashTable *reach, const code_function *function)
{
    return code_node_find(function->body, is_in_reach, reach);
}
