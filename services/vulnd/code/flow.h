/* A function's control flow: the layer of the graph that the engine walks. */
#ifndef CODE_FLOW_H
#define CODE_FLOW_H

#include "services/vulnd/code/arena.h"
#include "services/vulnd/code/unit.h"

typedef enum {
    FLOW_EXIT,   /* always step 0 */
    FLOW_RUN,    /* `node` is an expression or a declaration */
    FLOW_BRANCH, /* `node` is the condition: `next` if it holds, else `other` */
    FLOW_SWITCH, /* `node` is the value; `next` is the first FLOW_CASE, or the default */
    FLOW_CASE,   /* `node` is a NODE_CASE: `next` if it matches, else `other` */
    FLOW_CHOICE, /* either way: a try block and its handler */
    FLOW_RETURN, /* `node` is a NODE_RETURN or a NODE_THROW */
    FLOW_ENTER,  /* comes once before the FLOW_LOOP that is its `next` */
    FLOW_LOOP,   /* starts each round of the loop `node`; `other` is where the loop leads */
    FLOW_LABEL,  /* `node` is NULL for a label that does not exist */
} flow_kind;

typedef struct {
    const code_node *node;
    uint32_t next, other;
    uint32_t loop; /* for the condition of a loop, its FLOW_LOOP; else 0 */
    uint8_t kind;
} flow_step;

struct code_flow {
    uint32_t entry, count;
    flow_step steps[];
};

const code_flow *code_flow_new(const code_node *body, arena *pool);

/* The parts of a NODE_WHILE, NODE_DO or NODE_FOR. */
const code_node *code_loop_condition(const code_node *loop);
const code_node *code_loop_body(const code_node *loop);

/* Writes the steps that may follow one, and returns how many there are. */
size_t code_flow_successors(const flow_step *step, uint32_t successors[static 2]);

#endif
