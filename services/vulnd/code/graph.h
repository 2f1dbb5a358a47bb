/* A function's code property graph: syntax, control flow, data and control dependence, calls. */
#ifndef CODE_GRAPH_H
#define CODE_GRAPH_H

#include "services/vulnd/code/unit.h"

typedef enum {
    VERTEX_ENTRY, /* always the first; its text is the signature */
    VERTEX_EXIT,  /* always the second */
    VERTEX_PARAMETER,
    VERTEX_STATEMENT,
    VERTEX_CONDITION,
    VERTEX_CALLEE, /* one for each function that is called; its text is the name, its line 0 */
    VERTEX_SYNTAX, /* an expression within a statement or condition */
} code_vertex_kind;

typedef enum {
    EDGE_SYNTAX,  /* from a node to its child */
    EDGE_FLOW,    /* to what may run next; labelled "true", "false", "case" or not at all */
    EDGE_DATA,    /* from a definition to a use that it reaches; labelled with the variable */
    EDGE_CONTROL, /* from a condition to what runs only if it goes one way */
    EDGE_CALL,    /* from a statement or condition to a callee */
} code_edge_kind;

typedef struct {
    code_vertex_kind kind;
    const char *label; /* "entry", "parameter", "declare", "call", "condition" and so on */
    char *text;        /* on one line */
    uint32_t first_line, last_line;
    const code_node *syntax; /* or NULL */
} code_vertex;

typedef struct {
    code_edge_kind kind;
    uint32_t from, to; /* indices of vertices */
    const char *label; /* or NULL */
} code_edge;

typedef struct {
    const code_function *function;
    GArray *vertices; /* of code_vertex */
    GArray *edges;    /* of code_edge */
} code_graph;

/* Without `expressions` the graph stops at statements, and has no syntax vertices or edges. */
code_graph *code_graph_new(const code_function *function, bool expressions);
void code_graph_free(code_graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_graph, code_graph_free)

/* "AST", "CFG", "DDG", "CDG" or "CALL". */
const char *code_edge_kind_name(code_edge_kind kind);

#endif
