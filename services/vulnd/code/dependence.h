/* The dependence layers of a graph. */
#ifndef CODE_DEPENDENCE_H
#define CODE_DEPENDENCE_H

#include "services/vulnd/code/graph.h"

/* Adds data and control dependence to a graph that so far has only statements and their flow. */
void graph_add_dependence(code_graph *graph);

void graph_connect(code_graph *graph, code_edge_kind kind, uint32_t from, uint32_t to,
                   const char *label);

#endif
