/* The effects that examine strings. Those that are known are examined for real. */
#include "services/vulnd/code/engine/library.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/text.h"

enum { ALLOW_LIST = 8 }; /* letters and digits in a set that is a list of what is allowed */

static size_t count_alphanumerics(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += g_ascii_isalnum(*text);
    return count;
}

void library_measures(machine *state, call *made, const effect *applied)
{
    value text = applied->count > 1 ? library_buffer(state, made, applied, 0)
                                    : library_text(state, made, applied, 0);
    value length = text_length(state, text);
    if (applied->count > 1)
        length = value_least(state, length, library_length(state, made, applied, 1));
    made->result = value_typed(length, &code_size_type);
}

/* Any test of a canonical path is taken for the test of its prefix. */
static void note_examined(machine *state, taint marks, const char *against)
{
    const input *first = taint_input(state, marks);
    if (first && first->is_resolved)
        taint_clear(state, marks, SINK_PATH);
    if (against && !count_alphanumerics(against) && !g_str_equal(against, "."))
        taint_note_search(state, marks, against);
}

static void check_stored_password(machine *state, const object *a, const object *b)
{
    const input *first = taint_input(state, a->taint), *second = taint_input(state, b->taint);
    const object *stored = first && first->is_stored ? a : second && second->is_stored ? b : NULL;
    if (stored && (a->taint & b->taint & TAINT_SECRET) && !a->is_transformed && !b->is_transformed)
        report(state, CHECK_EXPOSED_CREDENTIAL, CONFIDENCE_MEDIUM,
               taint_history(state, stored->taint),
               "a password is compared with one that a file keeps in the clear");
}

void library_compares(machine *state, call *made, const effect *applied)
{
    value a = memory_materialise(state, library_argument(state, made, applied, 0));
    value b = memory_materialise(state, library_argument(state, made, applied, 1));
    value limit =
        applied->count > 2 ? library_length(state, made, applied, 2) : value_size(INT64_MAX);
    const char *first = text_known(a), *second = text_known(b);
    if (first && second && !limit.symbol && limit.offset >= 0) {
        int order = strncmp(first, second, (size_t)limit.offset);
        if (!order || g_ascii_strncasecmp(first, second, (size_t)limit.offset)) {
            made->result = value_constant(CLAMP(order, -1, 1), &code_int_type);
            return;
        }
    }
    taint marks = taint_of(a) | taint_of(b);
    note_examined(state, taint_of(a), state->open_loops ? second : NULL);
    note_examined(state, taint_of(b), state->open_loops ? first : NULL);
    check_stored_password(state, a.base, b.base);
    a.base->has_prefix |= applied->count > 2 && second && strchr(second, '/');
    if ((taint_of(first ? b : a) & TAINT_SECRET) && (marks & TAINT_INPUT))
        library_check_hard_coded(state, first ? a : b);
    made->result = value_unknown(state, &code_int_type);
    made->result.symbol->is_expected = (marks & TAINT_INPUT) != 0;
    if (applied->count == 2 && !(taint_of(a) & TAINT_INPUT) != !(taint_of(b) & TAINT_INPUT)) {
        made->result.symbol->role = ROLE_MATCH;
        made->result.symbol->about = marks;
    }
}

/* A pointer into the string: from `text` on, and at least `slack` short of the end. Null if
 * there is no room for that. */
static value position_in(machine *state, value text, int64_t slack)
{
    value length = text_length(state, value_pointer(text.base, &code_text_type));
    value position = text_any_length(state, value_plus(length, -slack), text.base->taint);
    if (!assume(state, OP_LESS_EQUAL, value_plus(value_offset(text), slack), length))
        return value_constant(0, &code_text_type);
    assume(state, OP_GREATER_EQUAL, position, value_offset(text));
    position.symbol->is_position = true;
    position.symbol->is_expected = text_known(text) != NULL;
    position.symbol->is_driven = value_is_driven(length);
    position.base = text.base;
    return value_typed(position, &code_text_type);
}

static bool search_known(call *made, value text, value sought)
{
    const char *known = text_known(text), *needle = text_known(sought), *found;
    if (known && value_is_constant(sought))
        found = strstr(made->name, "rchr") ? strrchr(known, (char)sought.offset)
                                           : strchr(known, (char)sought.offset);
    else if (known && needle && !strstr(made->name, "case"))
        found = strstr(made->name, "brk") ? strpbrk(known, needle) : strstr(known, needle);
    else
        return false;
    made->result = found ? value_plus(text, found - known) : value_constant(0, &code_text_type);
    return true;
}

void library_searches(machine *state, call *made, const effect *applied)
{
    value text = value_typed(library_buffer(state, made, applied, 0), &code_text_type);
    value sought = library_argument(state, made, applied, 1);
    const char *set = text_known(text), single[] = {(char)sought.offset, '\0'};
    if (made->count == 2 && search_known(made, text, sought))
        return;
    if (set && count_alphanumerics(set) >= ALLOW_LIST)
        taint_clear(state, value_taint(sought), SINK_ANY);
    else if (set)
        taint_note_search(state, value_taint(sought), set);
    /* Having found dots, and perhaps removed them once, a program is no safer than before. */
    const char *against = value_is_constant(sought) ? single : text_known(sought);
    bool seeks_dots = against && strstr(against, "..");
    note_examined(state, text.base->taint, seeks_dots ? NULL : against);
    const char *needle = g_str_has_suffix(made->name, "str") ? text_known(sought) : NULL;
    value found = made->count == 2
                      ? position_in(state, text, needle ? (int64_t)strlen(needle) : 1)
                      : value_add(state, text, text_any_length(state, value_size(INT64_MAX), 0));
    if (found.symbol && sought.base && !text_known(sought))
        found.symbol->is_hedged = true;
    made->result = found;
    if (!found.base && seeks_dots)
        taint_note_search(state, text.base->taint, ".");
    if (!found.base)
        return;
    made->result = memory_nullable(state, found);
    made->result.base->is_seldom_null = !(text.base->taint & TAINT_INPUT);
    made->result.base->seeks_dots = seeks_dots;
    made->result.base->is_guess = !((text.base->taint | taint_of(sought)) & TAINT_INPUT);
    made->result.base->history = event_new(state, NULL, "gives null if it finds nothing");
}

void library_spans(machine *state, call *made, const effect *applied)
{
    value text = library_text(state, made, applied, 0);
    const char *known = text_known(text), *set = text_known(library_text(state, made, applied, 1));
    bool until = applied->kind == EFFECT_SPANS_UNTIL;
    if (known && set) {
        made->result = value_size((int64_t)(until ? strcspn(known, set) : strspn(known, set)));
        return;
    }
    if (!until && (!set || count_alphanumerics(set) >= ALLOW_LIST))
        taint_clear(state, text.base->taint, SINK_ANY);
    else if (set)
        taint_note_search(state, text.base->taint, set);
    value end = position_in(state, text, 0);
    made->result =
        value_typed(value_subtract(state, value_offset(end.base ? end : text), value_offset(text)),
                    &code_size_type);
}

void library_splits(machine *state, call *made, const effect *applied)
{
    value text = library_argument(state, made, applied, 0);
    bool is_first = !value_is(text, 0);
    if (is_first) {
        text = state->token_source =
            value_typed(library_text(state, made, applied, 0), &code_text_type);
        value length = text_any_length(state, text_length(state, text), text.base->taint);
        length.symbol->is_expected = text_known(text) != NULL;
        text_write(state, text, length, NULL, text.base->taint);
    } else if (state->token_source.base) {
        text = position_in(state, value_plus(state->token_source, 1), 0);
    } else {
        text = text_new(state, 0);
    }
    made->result = text;
    if (!text.base)
        return;
    made->result = memory_nullable(state, text);
    made->result.base->is_seldom_null = is_first || !(text.base->taint & TAINT_INPUT);
    made->result.base->history = event_new(state, NULL, "gives null if there is no token");
}

/* The second operand is the width of the result in bits, or 0 for an unsigned one. */
void library_parses(machine *state, call *made, const effect *applied)
{
    value text = library_text(state, made, applied, 0);
    const code_type *type = applied->operand[1] == 32 ? &code_int_type
                            : applied->operand[1]     ? &code_long_type
                                                      : &code_size_type;
    const char *known = text_known(text);
    int64_t number;
    if (known && (made->count < 3 || value_is(made->arguments[2], 10)) &&
        g_ascii_string_to_signed(known, 10, range_of_type(type).low, range_of_type(type).high,
                                 &number, NULL)) {
        made->result = value_constant(number, type);
        return;
    }
    made->result = value_tainted(value_unknown(state, type), text.base->taint & TAINT_INPUT);
    made->result.symbol->is_number = true;
    taint_note_copy(state, text.base->taint);
}

void library_resolves(machine *state, call *made, const effect *applied)
{
    const object *path = library_text(state, made, applied, 0).base;
    value to = library_argument(state, made, applied, 1);
    made->result = value_is(to, 0) ? heap_allocate(state, NULL, FAMILY_MALLOC)
                                   : library_buffer(state, made, applied, 1);
    memory_forget(made->result.base);
    made->result.base->was_measured = true;
    made->result.base->taint = path->taint;
    made->result.base->has_prefix = path->has_prefix;
    input *first = taint_input(state, path->taint);
    if (first)
        first->is_resolved = true;
}

void library_derives(machine *state, call *made, const effect *applied)
{
    value operand = library_length(state, made, applied, 0);
    if (!operand.symbol && g_str_has_prefix(made->name, "to") &&
        operand.offset == (char)operand.offset) {
        char (*change)(char) = made->name[2] == 'l' ? g_ascii_tolower : g_ascii_toupper;
        made->result = value_constant(change((char)operand.offset), &code_int_type);
        return;
    }
    made->result = value_derive(state, OP_NONE, operand, value_size(g_str_hash(made->name)));
    symbol *derived = made->result.symbol;
    made->result.type = operand.type;
    /* Swapping an unsigned number's bytes keeps its range. */
    if (operand.type->is_unsigned) {
        assume(state, OP_GREATER_EQUAL, made->result, value_size(0));
        assume(state, OP_LESS_EQUAL, made->result, value_size(range_of_type(operand.type).high));
        derived->is_driven = value_is_driven(operand);
    }
}

static bool assume_in_class(machine *state, value character, GAsciiType members)
{
    range span = {1, INT8_MAX};
    while (!(g_ascii_table[span.low] & members))
        span.low++;
    while (!(g_ascii_table[span.high] & members))
        span.high--;
    return assume(state, OP_GREATER_EQUAL, character, value_size(span.low)) &&
           assume(state, OP_LESS_EQUAL, character, value_size(span.high));
}

void library_classifies(machine *state, call *made, const effect *applied)
{
    value character = library_length(state, made, applied, 0);
    static const struct {
        const char *name;
        GAsciiType members;
    } classes[] = {{"isalnum", G_ASCII_ALNUM}, {"isalpha", G_ASCII_ALPHA},
                   {"isdigit", G_ASCII_DIGIT}, {"isxdigit", G_ASCII_XDIGIT},
                   {"islower", G_ASCII_LOWER}, {"isupper", G_ASCII_UPPER},
                   {"ispunct", G_ASCII_PUNCT}, {"isspace", G_ASCII_SPACE},
                   {"isprint", G_ASCII_PRINT}, {"isgraph", G_ASCII_GRAPH}};
    GAsciiType members = G_ASCII_ALNUM;
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        members = g_str_equal(made->name, classes[i].name) ? classes[i].members : members;
    if (state->open_loops && !(members & (G_ASCII_SPACE | G_ASCII_PRINT | G_ASCII_GRAPH)))
        taint_clear(state, value_taint(character), SINK_ANY);
    bool is_member = g_ascii_table[(guchar)character.offset] & members;
    if (character.symbol) {
        value verdict = value_derive(state, OP_NONE, character, value_size(members));
        verdict.symbol->is_expected = character.symbol->is_expected;
        is_member = decide(state, OP_UNEQUAL, verdict, value_size(0));
        state->stopped |= is_member && !assume_in_class(state, character, members);
        if (is_member && character.symbol->role == ROLE_CHARACTER)
            text_learn(state, character.symbol);
    }
    made->result = value_constant(is_member, &code_int_type);
}
