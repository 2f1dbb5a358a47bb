/* The effects of printf, scanf and their kin. */
#include "services/vulnd/code/engine/conversion.h"
#include "services/vulnd/code/engine/library.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/text.h"

/* Walks the arguments that follow a format. */
typedef struct {
    machine *state;
    const call *made;
    size_t index;
    const code_node *expression; /* of the argument last taken */
    bool is_literal;
} operands;

/* What printing would produce. */
typedef struct {
    value length; /* the least, unless input can make it more */
    bool is_exact, has_prefix;
    taint marks;
    const char *format;
    size_t used; /* of the format */
} output;

static operands operands_after(machine *state, const call *made, const effect *applied,
                               size_t format)
{
    const code_node *expression = library_expression(made, applied, format);
    return (operands){state, made, (size_t)applied->operand[format], expression,
                      expression->kind == NODE_STRING};
}

/* A format that is not a literal, and does not suit its arguments, was meant as text. */
static bool take(operands *rest, char letter, value *taken)
{
    if (rest->index < rest->made->count) {
        *taken = memory_settle(rest->made->arguments[rest->index++]);
        rest->expression = rest->expression->next;
        return true;
    }
    report(rest->state, rest->is_literal ? CHECK_WRONG_ARGUMENTS : CHECK_FORMAT_STRING,
           CONFIDENCE_HIGH, NULL, "the format of `%s` has a %%%c with no argument",
           rest->made->name, letter);
    return false;
}

static bool report_mismatch(const operands *rest, char letter)
{
    report(rest->state, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH, NULL,
           "%s has the wrong type for %%%c", quote(rest->state, rest->expression), letter);
    return false;
}

static bool suits_printing(const operands *rest, char letter, const code_type *type)
{
    bool is_number = type->kind == TYPE_INTEGER || type->kind == TYPE_REAL;
    bool is_wrong;
    if (strchr("fFeEgGaA", letter))
        is_wrong = type->kind == TYPE_INTEGER || code_type_points(type);
    else if (strchr("spnqQ", letter))
        is_wrong = is_number && letter != 'p' && rest->expression->kind != NODE_CONDITIONAL;
    else
        is_wrong = type->kind == TYPE_REAL || (code_type_points(type) && !strchr("xX", letter));
    return !is_wrong || report_mismatch(rest, letter);
}

static int64_t count_digits(int64_t number, char letter)
{
    int64_t base = letter == 'x' || letter == 'X' ? 16 : 10,
            digits = 1 + (number < 0 && base == 10);
    for (; number / base; number /= base)
        digits++;
    return digits;
}

static value print_text(operands *rest, const conversion *spec, value text, output *out)
{
    machine *state = rest->state;
    bool is_bounded = spec->precision >= 0 || spec->stars;
    if (!text.base && !text.symbol && !text.offset && rest->expression->kind == NODE_INTEGER)
        return value_size(0);
    text =
        is_bounded ? memory_materialise(state, text) : text_follow(state, text, rest->expression);
    taint marks = text_passed_taint(text);
    if (spec->letter != 's')
        marks = taint_cleaned_copy(state, marks, SINK_SQL);
    else
        marks = taint_placed_after(state, marks, out->format, out->used);
    if ((marks & TAINT_INPUT) && !(out->marks & TAINT_INPUT))
        out->has_prefix = text.base->has_prefix || !value_is(out->length, 0);
    out->marks |= marks;
    value length = text_length(state, text);
    if (spec->stars || spec->size) {
        out->is_exact = false;
        return value_size(0);
    }
    return is_bounded ? value_least(state, length, value_size(spec->precision)) : length;
}

static value print_one(operands *rest, const conversion *spec, value argument, output *out)
{
    if (strchr("sqQ", spec->letter))
        return print_text(rest, spec, argument, out);
    range bounds = value_range(argument);
    bool is_integer = strchr("diuxX", spec->letter) && !argument.base;
    out->is_exact &= spec->letter == 'c' || (is_integer && !argument.symbol);
    if (!is_integer || (argument.symbol && !value_is_driven(argument)))
        return value_size(1);
    range limits = range_of_type(argument.type);
    return value_size(count_digits(MIN(bounds.high, limits.high), spec->letter));
}

static bool print_all(operands *rest, const char *format, output *out)
{
    out->format = format;
    for (;;) {
        conversion spec = conversion_next(&format, false);
        out->used = (size_t)(format - out->format);
        out->length = value_plus(out->length, (int64_t)spec.literal_length);
        if (!spec.letter || spec.is_unusual)
            return !spec.is_unusual;
        value argument;
        for (unsigned i = 0; i <= spec.stars; i++) {
            if (!take(rest, spec.letter, &argument))
                return false;
        }
        if (!suits_printing(rest, spec.letter, argument.type))
            return false;
        value length = print_one(rest, &spec, argument, out);
        out->is_exact &= !spec.stars && (spec.width < 0 || !length.symbol) &&
                         (spec.precision < 0 || spec.letter == 's');
        length.offset = length.symbol ? length.offset : MAX(length.offset, spec.width);
        out->length = value_add(rest->state, out->length, length);
    }
}

static void check_format(operands *rest, value format, output *out)
{
    machine *state = rest->state;
    const call *made = rest->made;
    taint_check_sink(state, SINK_FORMAT, format, rest->expression);
    out->marks = format.base->taint;
    out->is_exact = false;
    for (size_t i = rest->index; i < made->count; i++)
        out->marks |= made->arguments[i].base ? made->arguments[i].base->taint : 0;
    const code_node *plain = code_node_uncast(rest->expression);
    if (rest->index == made->count && !(format.base->taint & TAINT_INPUT) &&
        plain->kind == NODE_NAME && plain->variable && !format.base->is_constant)
        report(state, CHECK_FORMAT_STRING, CONFIDENCE_MEDIUM, NULL,
               "%s is used as a format, though it is not a literal and has no arguments",
               quote(state, plain));
}

static output print(machine *state, const call *made, const effect *applied, size_t operand)
{
    operands rest = operands_after(state, made, applied, operand);
    output out = {.length = value_size(0), .is_exact = true};
    value format = library_text(state, made, applied, operand);
    if (!text_known(format))
        check_format(&rest, format, &out);
    else if (!print_all(&rest, text_known(format), &out))
        out.is_exact = false;
    else if (rest.index < made->count && rest.is_literal)
        report(state, CHECK_WRONG_ARGUMENTS, CONFIDENCE_MEDIUM, NULL,
               "`%s` is given more arguments than its format uses", made->name);
    return out;
}

void library_prints(machine *state, call *made, const effect *applied)
{
    print(state, made, applied, 0);
    taint_note_prompt(state, text_known(library_argument(state, made, applied, 0)));
}

void library_formats(machine *state, call *made, const effect *applied)
{
    output out = print(state, made, applied, 1);
    bool is_bounded = applied->count > 2;
    value room = is_bounded ? library_length(state, made, applied, 2) : value_plus(out.length, 1);
    value total = out.is_exact ? out.length : text_any_length(state, value_size(INT64_MAX), 0);
    if (!out.is_exact)
        total.symbol->is_expected = true;
    if (!value_is(room, 0)) {
        value to = library_buffer(state, made, applied, 0);
        access_check_bounds(state, to, room, true);
        taint_note_copy(state, out.marks);
        value length = is_bounded ? value_least(state, total, value_plus(room, -1)) : total;
        text_write(state, to, length, NULL, out.marks);
        to.base->has_prefix = out.has_prefix;
        to.base->is_sql = text_is_sql(text_known(library_argument(state, made, applied, 1)));
    }
    if (applied->operand[0] != RULE_RETURN)
        made->result = value_typed(total, &code_int_type);
}

static void scan_text(machine *state, const conversion *spec, value to, value most, taint marks)
{
    if (spec->letter == 'c') {
        access_check_bounds(state, to, value_size(MAX(spec->width, 1)), true);
        memory_forget(to.base);
        to.base->taint |= marks;
        return;
    }
    if (spec->width >= 0)
        most = value_least(state, most, value_size(spec->width));
    value length = text_any_length(state, most, marks);
    access_check_bounds(state, to, value_plus(length, 1), true);
    if (to.base->has_size)
        assume(state, OP_LESS, length, to.base->size);
    assume(state, OP_GREATER, length, value_size(0));
    text_write(state, to, length, NULL, marks);
    to.base->has_prefix = false;
}

static void scan_number(operands *rest, const conversion *spec, value to, taint marks)
{
    machine *state = rest->state;
    place at = value_typed(to, machine_target(state, to.type));
    bool is_real = strchr("fFeEgGaA", spec->letter);
    bool is_typed = at.type->kind == TYPE_INTEGER || at.type->kind == TYPE_REAL;
    if (is_typed && spec->letter != 'p' &&
        (is_real != (at.type->kind == TYPE_REAL) || at.type->size < (spec->size ? spec->size : 4)))
        report_mismatch(rest, spec->letter);
    value number = value_tainted(value_unknown(state, at.type), spec->letter == 'n' ? 0 : marks);
    number.symbol->is_number = true;
    access_write(state, at, number);
}

static void scan_all(operands *rest, const char *format, value most, taint from)
{
    machine *state = rest->state;
    for (conversion spec; (spec = conversion_next(&format, true)).letter && !spec.is_unusual;) {
        value to;
        if (spec.stars)
            continue;
        if (!take(rest, spec.letter, &to) ||
            ((to.type->kind == TYPE_INTEGER || to.type->kind == TYPE_REAL) &&
             !report_mismatch(rest, spec.letter)))
            return;
        to = access_follow(state, to, rest->expression);
        taint marks = from & TAINT_INPUT ? taint_cleaned_copy(state, from, SINK_NONE) : 0;
        if (spec.allocates)
            memory_store(state, value_typed(to, &code_text_type), text_new(state, marks));
        else if (strchr("sc[", spec.letter))
            scan_text(state, &spec, to, most, marks);
        else
            scan_number(rest, &spec, to, marks);
    }
}

void library_scans(machine *state, call *made, const effect *applied)
{
    operands rest = operands_after(state, made, applied, 0);
    const char *format = text_known(library_text(state, made, applied, 0));
    value most = value_size(INT64_MAX);
    taint marks;
    if (applied->count > 1) {
        value from = library_buffer(state, made, applied, 1);
        most = text_length(state, from);
        marks = from.base->taint;
    } else {
        marks = made->input = taint_new_answer(state);
        const object *stream = made->count ? memory_pointee(made->arguments[0]) : NULL;
        taint_note_stream(state, marks, stream);
    }
    taint_check_sink(state, SINK_FORMAT, library_argument(state, made, applied, 0),
                     rest.expression);
    if (format)
        scan_all(&rest, format, most, marks);
    for (size_t i = rest.index; i < made->count; i++)
        memory_surrender(made->arguments[i]);
}
