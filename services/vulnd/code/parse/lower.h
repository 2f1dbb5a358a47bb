/* Turns tree-sitter's concrete tree, of either grammar, into the unit's own. */
#ifndef CODE_LOWER_H
#define CODE_LOWER_H

#include <tree_sitter/api.h>

#include "services/vulnd/code/arena.h"
#include "services/vulnd/code/unit.h"

typedef struct lowering lowering;
typedef code_node *(*node_lowerer)(lowering *state, TSNode source);

/* Tables of these end with a NULL `type`. */
typedef struct {
    const char *type; /* as the grammars name it */
    node_lowerer lower;
} lowering_rule;

extern const lowering_rule expression_rules[], statement_rules[];

struct lowering {
    code_unit *unit;
    node_lowerer *by_symbol; /* filled as symbols are met */
    GHashTable *names;       /* this unit's interned names, which need no lock */
    GHashTable *written;
    GString *scratch;
    code_function *function; /* or NULL */
    GHashTable *scope;       /* name to code_variable */
    GPtrArray *shadowed;     /* pairs of a name and what it meant before */
    const char *class_name;  /* or NULL */
    unsigned depth;
};

/* Fills in the unit's functions, globals, constants and types. */
void lower_unit(code_unit *unit, TSNode root);

/* Any expression or statement. Never NULL: an absent node becomes NODE_EMPTY. */
code_node *lower(lowering *state, TSNode source);

/* A node over the text of `source`. `first` may be NULL, and may have siblings. */
code_node *lower_node(lowering *state, code_node_kind kind, TSNode source, code_node *first);

/* Lowers each named child, and returns the first. */
code_node *lower_children(lowering *state, TSNode source);

/* Makes siblings of two nodes, and returns the first. */
code_node *lower_pair(code_node *first, code_node *second);

const char *lower_name(lowering *state, TSNode source);
const char *lower_intern(lowering *state, const char *text, size_t length);
void lower_note_written(lowering *state, const code_node *target);

/* Guards recursion. Call lower_leave if this returns true. */
bool lower_enter(lowering *state, TSNode source);
void lower_leave(lowering *state);

void lower_bind(lowering *state, code_variable *variable);
void lower_close_scope(lowering *state, guint shadowed_before);

/* A function definition or a lambda. */
void lower_function(lowering *state, TSNode source);

/* A declaration of any kind, at any level. Inside a function it gives NODE_DECLARE. */
code_node *lower_declaration(lowering *state, TSNode source);

/* What the `type` and `declarator` fields of `owner` declare. */
code_variable *lower_variable(lowering *state, TSNode owner);
const code_type *lower_type(lowering *state, TSNode specifier);

/* `int`, `size_t`, `uint8_t` and the like; or NULL. */
const code_type *lower_builtin_type(const char *name);

static inline bool ts_is(TSNode node, const char *type)
{
    return !ts_node_is_null(node) && strcmp(ts_node_type(node), type) == 0;
}

static inline TSNode ts_field(TSNode node, const char *name)
{
    return ts_node_is_null(node) ? node
                                 : ts_node_child_by_field_name(node, name, (uint32_t)strlen(name));
}

static inline TSNode ts_last_child(TSNode node)
{
    return ts_node_named_child(node, ts_node_named_child_count(node) - 1);
}

static inline uint32_t ts_line(TSNode node)
{
    return ts_node_start_point(node).row + 1;
}

/* Walks a node's named children: `g_auto(ts_children) each = ts_children_of(node);` and then
 * `while (ts_next(&each))`. */
typedef struct {
    TSTreeCursor cursor;
    TSNode node;
    bool started;
} ts_children;

ts_children ts_children_of(TSNode parent);
bool ts_next(ts_children *each);
bool ts_in_field(const ts_children *each, const char *name);
void ts_children_clear(ts_children *each);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ts_children, ts_children_clear)

#endif
