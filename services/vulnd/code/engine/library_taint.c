/* The effects of sources, sinks and sanitisers. */
#include "services/vulnd/code/engine/evaluate.h"
#include "services/vulnd/code/engine/library.h"
#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/text.h"

/* As getline does: in the buffer that is there, or else in a new one. */
static void store_line(machine *state, place holder, taint marks)
{
    value line = memory_load(state, holder);
    if (!line.base)
        line = value_is(line, 0) ? heap_allocate(state, NULL, FAMILY_MALLOC) : text_new(state, 0);
    memory_forget(line.base);
    line.base->has_size = line.base->was_measured = false;
    line.base->taint = marks;
    memory_store(state, holder, value_typed(line, &code_text_type));
}

/* Adds taint to a result, or to what an argument points to. A pointer that is pointed to, as by
 * getline's first argument, gets a fresh string. */
static void add_taint(machine *state, call *made, const effect *applied, size_t operand,
                      taint marks)
{
    value target = library_argument(state, made, applied, operand);
    if (!marks || value_is_constant(target))
        return;
    if (applied->operand[operand] == RULE_RETURN && !target.base) {
        value_tainted(target, marks);
        return;
    }
    object *thing = memory_pointee(memory_materialise(state, target));
    const code_type *type = thing->type ? thing->type : &code_unknown_type;
    if (type->kind == TYPE_POINTER && !made->has_filled)
        store_line(state, value_pointer(thing, type), marks);
    else if (type->kind == TYPE_NAMED)
        memory_store(state, value_pointer(thing, type),
                     value_tainted(value_unknown(state, type), marks));
    else if (!thing->is_constant)
        thing->taint |= marks;
    if (thing->has_length && thing->length.symbol && (marks & TAINT_INPUT))
        value_tainted(thing->length, marks & TAINT_INPUT);
    for (const cell *held = thing->cells; held; held = held->older) {
        if (held->member)
            held->content.base->taint |= marks;
    }
}

void library_source(machine *state, call *made, const effect *applied)
{
    taint marks = made->input = taint_new_answer(state);
    taint_input(state, marks)->is_argument =
        made->result.base && applied->operand[0] == RULE_RETURN;
    for (size_t i = 0; i < made->count; i++)
        taint_note_stream(state, marks, memory_pointee(made->arguments[i]));
    value target = library_argument(state, made, applied, 0);
    bool fills_argument = applied->operand[0] != RULE_RETURN;
    if (fills_argument && !made->has_filled && target.base &&
        machine_target(state, target.type)->kind != TYPE_POINTER)
        memory_forget(target.base);
    add_taint(state, made, applied, 0, marks);
    /* C++'s getline(stream, line) */
    const code_node *second = code_node_child(made->node, 2);
    if (fills_argument && machine_unit(state)->is_cpp && second && second->kind == NODE_NAME &&
        second->variable && second->variable->type->kind == TYPE_NAMED)
        memory_store(state, variable_place(state, second),
                     value_tainted(value_unknown(state, &code_unknown_type), marks));
}

/* What follows `sh -c` is a command, whether in a list of arguments or in an array. */
static void check_shell(machine *state, const call *made, value program)
{
    const char *name = text_known(program), *slash = name ? strrchr(name, '/') : NULL;
    if (!name || !name_has_word(slash ? slash : name, "sh bash dash ash zsh ksh"))
        return;
    const code_node *expression = made->node->first->next;
    for (size_t i = 0; i < made->count; i++, expression = expression->next) {
        const object *list = memory_pointee(made->arguments[i]);
        taint_check_sink(state, SINK_COMMAND, made->arguments[i], expression);
        for (const cell *held = list ? list->cells : NULL; held; held = held->older) {
            if (held->content.base)
                taint_check_sink(state, SINK_COMMAND, held->content, expression);
        }
    }
}

void library_sink(machine *state, call *made, const effect *applied)
{
    if (applied->word == SINK_PROGRAM)
        check_shell(state, made, library_argument(state, made, applied, 0));
    made->has_doubtful_path =
        taint_check_sink(state, applied->word, library_argument(state, made, applied, 0),
                         library_expression(made, applied, 0));
}

/* A result, or a buffer that the call has just written, is a clean copy. Anything else has been
 * checked where it is. */
void library_sanitises(machine *state, call *made, const effect *applied)
{
    value target = library_argument(state, made, applied, 0);
    object *thing = memory_pointee(target);
    if (applied->operand[0] != RULE_RETURN && !made->has_propagated)
        taint_clear(state, taint_of(target), applied->word);
    else if (thing)
        thing->taint = taint_cleaned_copy(state, thing->taint, applied->word);
    else if (target.symbol)
        target.symbol->taint = taint_cleaned_copy(state, target.symbol->taint, applied->word);
    if (applied->word == SINK_ANY && target.symbol && !target.base)
        target.symbol->is_vague = true;
}

void library_propagates(machine *state, call *made, const effect *applied)
{
    taint marks = taint_of(library_argument(state, made, applied, 0));
    taint_note_copy(state, marks);
    add_taint(state, made, applied, 1, marks);
    made->has_propagated = true;
}

void library_exposes(machine *state, call *made, const effect *applied)
{
    value shown = library_argument(state, made, applied, 0);
    const object *text = memory_pointee(shown);
    bool is_filed = false;
    for (size_t i = 0; i < made->count; i++)
        is_filed |= made->arguments[i].base && made->arguments[i].base->is_file;
    if (!is_filed)
        taint_check_disclosure(state,
                               shown.symbol && shown.symbol->is_number ? 0 : taint_of(shown));
    /* A program may well show its user a password that it has made for them. */
    bool is_own = text && text->kind != OBJECT_FOREIGN && !(text->taint & TAINT_INPUT) &&
                  rules_call_effect(state->rules, made->node, EFFECT_PURE) &&
                  !rules_call_effect(state->rules, made->node, EFFECT_USES);
    if (text && (text->taint & TAINT_SECRET) && !text->is_transformed)
        report(state, CHECK_EXPOSED_CREDENTIAL, is_own ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM, NULL,
               "%s holds a credential, and `%s` puts it out in the clear",
               quote(state, library_expression(made, applied, 0)), made->name);
}

void library_check_hard_coded(machine *state, value credential)
{
    const char *text = text_known(credential);
    if (text && strlen(text) > 2 && !state->stopped &&
        g_hash_table_add(state->said, g_strdup(text)))
        report(state, CHECK_HARD_CODED_CREDENTIAL, CONFIDENCE_MEDIUM, NULL,
               "a credential that is written in the source is used here");
}

void library_secret(machine *state, call *made, const effect *applied)
{
    library_check_hard_coded(state, library_argument(state, made, applied, 0));
}
