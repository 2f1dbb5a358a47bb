#include "services/vulnd/code/engine/taint.h"

#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/text.h"

enum { LONGEST_PROMPT = 60 };

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared */
#define EACH_INPUT(one, state, marks)                                                              \
    for (input *one = (state)->inputs; (one) < (state)->inputs + (state)->input_count; (one)++)    \
        if ((marks) >> ((one) - (state)->inputs) & 1)
/* NOLINTEND(bugprone-macro-parentheses) */

taint taint_new(machine *state)
{
    size_t index = MIN(state->input_count, MOST_INPUTS - 1);
    state->input_count = index + 1;
    state->inputs[index] = (input){.history = event_new(state, NULL, "brings in input")};
    return UINT64_C(1) << index;
}

taint taint_new_answer(machine *state)
{
    taint secret = state->asked_for_secret ? TAINT_SECRET : 0;
    state->asked_for_secret = false;
    return taint_new(state) | secret;
}

void taint_note_prompt(machine *state, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    state->asked_for_secret = length && length < LONGEST_PROMPT && text[length - 1] != '\n' &&
                              strchr(text, ':') && !strchr(text, '%') && name_is_credential(text);
}

input *taint_input(machine *state, taint marks)
{
    return marks & TAINT_INPUT ? &state->inputs[__builtin_ctzll(marks)] : NULL;
}

taint taint_of(value given)
{
    const object *thing = memory_pointee(given);
    return !thing ? value_taint(given) : thing->text ? thing->taint & TAINT_SECRET : thing->taint;
}

value taint_argument(machine *state, place slot)
{
    bool is_own_name = !slot.symbol && !slot.offset && slot.base->kind == OBJECT_ARGUMENTS;
    value text = text_new(state, is_own_name ? 0 : taint_new(state));
    if (!is_own_name)
        taint_input(state, text.base->taint)->is_argument = true;
    return text;
}

void taint_note_copy(machine *state, taint marks)
{
    EACH_INPUT(one, state, marks)
    one->history = event_new(state, one->history, "passes it on");
}

const event *taint_history(machine *state, taint marks)
{
    const input *first = taint_input(state, marks);
    return first ? first->history : NULL;
}

static uint8_t sink_bits(sink_kind kind)
{
    return (uint8_t)(kind == SINK_ANY ? 0xFF : 1 << kind);
}

void taint_clear(machine *state, taint marks, sink_kind kind)
{
    EACH_INPUT(one, state, marks)
    one->safe_for |= sink_bits(kind);
}

taint taint_cleaned_copy(machine *state, taint marks, sink_kind kind)
{
    if (!(marks & TAINT_INPUT))
        return marks;
    input original = *taint_input(state, marks);
    taint copy = taint_new(state);
    original.safe_for |= sink_bits(kind);
    *taint_input(state, copy) = original;
    return copy | (marks & TAINT_SECRET);
}

taint taint_placed_after(machine *state, taint marks, const char *statement, size_t length)
{
    const input *original = taint_input(state, marks);
    if (!original || original->safe_for == sink_bits(SINK_ANY) || !text_is_sql(statement))
        return marks;
    size_t quotes = 0;
    for (size_t i = 0; i < length; i++)
        quotes += statement[i] == '\'' || statement[i] == '"';
    if (quotes % 2)
        return marks;
    marks = taint_cleaned_copy(state, marks, SINK_NONE);
    taint_input(state, marks)->is_unquoted = true;
    return marks;
}

static void note_character(machine *state, taint marks, int64_t character)
{
    if (character <= 0 || character > 127)
        return;
    EACH_INPUT(one, state, marks)
    one->tested[character / 64] |= UINT64_C(1) << character % 64;
}

void taint_note_search(machine *state, taint marks, const char *characters)
{
    for (; *characters; characters++)
        note_character(state, marks, *characters);
}

typedef struct {
    machine *state;
    taint marks;
} character_search;

static bool note_compared(const code_node *node, void *context)
{
    const character_search *search = context;
    bool compares = node->kind == NODE_BINARY && (node->op == OP_EQUAL || node->op == OP_UNEQUAL);
    if (compares || node->kind == NODE_CASE) {
        CODE_EACH_CHILD (operand, node) {
            if (operand->kind == NODE_INTEGER)
                note_character(search->state, search->marks, operand->number);
        }
    }
    return false;
}

/* One path sees only some of a filter's tests, so all those in the function count. */
static void learn_character(machine *state, const symbol *character, code_operator op, value other)
{
    text_learn(state, character);
    const object *string = character->left.base;
    bool is_empty = string->has_length && value_range(string->length).high == 0;
    bool is_scan = state->open_loops; /* a test of one character says little */
    bool is_range = is_scan && op != OP_EQUAL && op != OP_UNEQUAL && !other.symbol &&
                    other.offset < 128 && g_ascii_isalnum((char)other.offset);
    if (is_empty || is_range)
        taint_clear(state, character->taint, SINK_ANY);
    else if (is_scan && character->taint && !other.symbol && other.offset > ' ')
        code_node_find(state->frame->function->body, note_compared,
                       &(character_search){state, character->taint});
}

void taint_learn(machine *state, value own, code_operator op, value other)
{
    const symbol *unknown = own.symbol;
    if (!unknown)
        return;
    bool is_zero = unknown->bounds.low == 0 && unknown->bounds.high == 0;
    if (unknown->role == ROLE_CHARACTER)
        learn_character(state, unknown, op, other);
    else if (unknown->role == ROLE_VERDICT || is_zero) /* an empty string, or one that matches */
        taint_clear(state, unknown->about, SINK_ANY);
}

static bool was_tested(const input *one, char character)
{
    return one->tested[character / 64] >> character % 64 & 1;
}

/* The first dangerous character that the program has not looked for; or 0. */
static char first_untested(const input *one, sink_kind kind)
{
    static const char *const dangerous[] = {[SINK_COMMAND] = ";|&$`",
                                            [SINK_SQL] = "'",
                                            [SINK_PATH] = "/",
                                            [SINK_FORMAT] = "%",
                                            [SINK_PROGRAM] = "/"};
    if (kind == SINK_PATH && was_tested(one, '.'))
        return 0;
    const char *character = kind == SINK_SQL && one->is_unquoted ? " " : dangerous[kind];
    while (*character && was_tested(one, *character))
        character++;
    return *character;
}

/* Traversal is surest when input is joined to a folder that it should stay in. A path that stands
 * whole in a file or an argument is most likely configuration: see taint_check_disclosure. */
static code_confidence sink_confidence(sink_kind kind, const input *one, value given)
{
    const object *text = memory_pointee(given);
    if (kind != SINK_PATH)
        return kind == SINK_PROGRAM ? CONFIDENCE_MEDIUM : CONFIDENCE_HIGH;
    if (text && text->has_prefix)
        return CONFIDENCE_HIGH;
    return one->is_stored || one->is_argument ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM;
}

void taint_note_stream(machine *state, taint marks, const object *stream)
{
    input *entered = taint_input(state, marks);
    if (!entered || !stream || !stream->is_file)
        return;
    entered->is_stored = true;
    entered->opened = stream->is_named_by_user ? event_first(stream->history) : NULL;
}

void taint_check_disclosure(machine *state, taint marks)
{
    EACH_INPUT(one, state, marks)
    {
        if (one->opened)
            report_at(state, one->opened, CHECK_PATH_TRAVERSAL, CONFIDENCE_MEDIUM,
                      event_new(state, one->history, "shows it"),
                      "input names any file at all, and the program shows what is in it");
    }
}

bool taint_check_sink(machine *state, sink_kind kind, value given, const code_node *expression)
{
    static const struct {
        check reported;
        const char *use;
    } sinks[] = {[SINK_COMMAND] = {CHECK_COMMAND_INJECTION, "run by a shell"},
                 [SINK_SQL] = {CHECK_SQL_INJECTION, "run as SQL"},
                 [SINK_PATH] = {CHECK_PATH_TRAVERSAL, "used as a path"},
                 [SINK_FORMAT] = {CHECK_FORMAT_STRING, "used as a format"},
                 [SINK_PROGRAM] = {CHECK_COMMAND_INJECTION, "run as a program"}};
    taint marks = taint_of(given);
    bool is_doubtful = false;
    EACH_INPUT(one, state, marks)
    {
        char missed = first_untested(one, kind);
        if (!missed || (one->safe_for & sink_bits(kind)))
            continue;
        is_doubtful |= one->is_argument && sink_confidence(kind, one, given) == CONFIDENCE_LOW;
        report(state, sinks[kind].reported, sink_confidence(kind, one, given), one->history,
               "%s holds input that was not checked for `%s`, and is %s", quote(state, expression),
               kind == SINK_PATH ? "../" : (char[]){missed, 0}, sinks[kind].use);
    }
    return is_doubtful;
}
