/* Statements are linked last to first, so that each knows what follows it. */
#include "services/vulnd/code/flow.h"

typedef struct {
    uint32_t on_break, on_continue;
    uint32_t first_case, last_case, on_default; /* of the innermost switch */
} targets;

typedef struct {
    GArray *steps;
    GHashTable *labels; /* name to step */
    targets to;
} builder;

static uint32_t link_statement(builder *flow, const code_node *node, uint32_t next);

static flow_step *step_at(const builder *flow, uint32_t index)
{
    return &g_array_index(flow->steps, flow_step, index);
}

static uint32_t add(builder *flow, flow_kind kind, const code_node *node, uint32_t next,
                    uint32_t other)
{
    flow_step step = {.kind = (uint8_t)kind, .node = node, .next = next, .other = other};
    g_array_append_val(flow->steps, step);
    return flow->steps->len - 1;
}

static uint32_t label_step(builder *flow, const char *name)
{
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(flow->labels, name));
    if (!index) {
        index = add(flow, FLOW_LABEL, NULL, 0, 0);
        g_hash_table_insert(flow->labels, (void *)name, GUINT_TO_POINTER(index));
    }
    return index;
}

static uint32_t link_block(builder *flow, const code_node *block, uint32_t next)
{
    g_autoptr(GPtrArray) statements = g_ptr_array_new();
    CODE_EACH_CHILD (child, block)
        g_ptr_array_add(statements, (void *)child);
    for (guint i = statements->len; i > 0; i--)
        next = link_statement(flow, statements->pdata[i - 1], next);
    return next;
}

static uint32_t link_if(builder *flow, const code_node *node, uint32_t next)
{
    const code_node *then = node->first->next;
    uint32_t otherwise = then->next ? link_statement(flow, then->next, next) : next;
    return add(flow, FLOW_BRANCH, node->first, link_statement(flow, then, next), otherwise);
}

const code_node *code_loop_condition(const code_node *loop)
{
    return loop->kind == NODE_WHILE ? loop->first : loop->first->next;
}

const code_node *code_loop_body(const code_node *loop)
{
    return code_node_child(loop, loop->kind == NODE_FOR ? 3 : loop->kind == NODE_WHILE);
}

static uint32_t link_loop(builder *flow, const code_node *node, uint32_t next)
{
    const code_node *condition = code_loop_condition(node);
    bool tests_last = node->kind == NODE_DO;
    uint32_t head = add(flow, FLOW_LOOP, node, 0, next);
    uint32_t test = add(flow, FLOW_BRANCH, condition, head, next);
    step_at(flow, test)->loop = head;

    targets outer = flow->to;
    flow->to.on_break = next;
    flow->to.on_continue = tests_last ? test : head;
    if (node->kind == NODE_FOR)
        flow->to.on_continue = link_statement(flow, condition->next, head);
    uint32_t body = link_statement(flow, code_loop_body(node), flow->to.on_continue);
    flow->to.on_break = outer.on_break;
    flow->to.on_continue = outer.on_continue;

    step_at(flow, head)->next = tests_last ? body : test;
    if (!tests_last)
        step_at(flow, test)->next = body;
    uint32_t enter = add(flow, FLOW_ENTER, node, head, 0);
    return node->kind == NODE_FOR ? link_statement(flow, node->first, enter) : enter;
}

static uint32_t link_switch(builder *flow, const code_node *node, uint32_t next)
{
    targets outer = flow->to;
    flow->to = (targets){.on_break = next, .on_continue = outer.on_continue, .on_default = next};
    link_statement(flow, node->first->next, next);
    targets own = flow->to;
    flow->to = outer;
    if (own.last_case)
        step_at(flow, own.last_case)->other = own.on_default;
    return add(flow, FLOW_SWITCH, node->first, own.first_case ? own.first_case : own.on_default, 0);
}

static uint32_t link_case(builder *flow, const code_node *node, uint32_t next)
{
    if (!node->first) {
        flow->to.on_default = next;
        return next;
    }
    flow->to.first_case = add(flow, FLOW_CASE, node, next, flow->to.first_case);
    if (!flow->to.last_case)
        flow->to.last_case = flow->to.first_case;
    return next;
}

static uint32_t link_try(builder *flow, const code_node *node, uint32_t next)
{
    uint32_t entry = node->first ? link_statement(flow, node->first, next) : next;
    for (const code_node *handler = code_node_child(node, 1); handler; handler = handler->next)
        entry = add(flow, FLOW_CHOICE, node, entry, link_statement(flow, handler, next));
    return entry;
}

static uint32_t link_label(builder *flow, const code_node *node, uint32_t next)
{
    uint32_t index = label_step(flow, node->name);
    step_at(flow, index)->node = node;
    step_at(flow, index)->next = next;
    return index;
}

static uint32_t link_statement(builder *flow, const code_node *node, uint32_t next)
{
    switch (node->kind) {
    case NODE_EMPTY:
        return next;
    case NODE_BLOCK:
        return link_block(flow, node, next);
    case NODE_IF:
        return link_if(flow, node, next);
    case NODE_DO:
    case NODE_WHILE:
    case NODE_FOR:
        return link_loop(flow, node, next);
    case NODE_SWITCH:
        return link_switch(flow, node, next);
    case NODE_CASE:
        return link_case(flow, node, next);
    case NODE_TRY:
        return link_try(flow, node, next);
    case NODE_LABEL:
        return link_label(flow, node, next);
    case NODE_GOTO:
        return label_step(flow, node->name);
    case NODE_BREAK:
        return flow->to.on_break;
    case NODE_CONTINUE:
        return flow->to.on_continue;
    case NODE_RETURN:
    case NODE_THROW:
        return add(flow, FLOW_RETURN, node, 0, 0);
    default:
        return add(flow, FLOW_RUN, node, next, 0);
    }
}

const code_flow *code_flow_new(const code_node *body, arena *pool)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(flow_step));
    g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
    builder building = {.steps = steps, .labels = labels};
    uint32_t entry = link_statement(&building, body, add(&building, FLOW_EXIT, body, 0, 0));
    code_flow *flow = arena_take(pool, sizeof *flow + steps->len * sizeof(flow_step));
    flow->entry = entry;
    flow->count = steps->len;
    memcpy(flow->steps, steps->data, steps->len * sizeof(flow_step));
    return flow;
}

size_t code_flow_successors(const flow_step *step, uint32_t successors[static 2])
{
    successors[0] = step->next;
    successors[1] = step->other;
    if (step->kind == FLOW_EXIT)
        return 0;
    if (step->kind == FLOW_BRANCH && step->node->kind == NODE_EMPTY)
        return 1;
    if (step->kind == FLOW_BRANCH && step->node->kind == NODE_INTEGER) {
        successors[0] = step->node->number ? step->next : step->other;
        return 1;
    }
    return step->kind == FLOW_BRANCH || step->kind == FLOW_CASE || step->kind == FLOW_CHOICE ? 2
                                                                                             : 1;
}
