#include "services/vulnd/code/engine/library.h"

#include "services/vulnd/code/engine/evaluate.h"
#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/race.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/text.h"

typedef struct file_check {
    const object *path;
    const char *text; /* or NULL */
    const event *where;
    struct file_check *older;
} file_check;

static bool is_given(const call *made, int64_t position)
{
    return position >= 1 && (size_t)position <= made->count;
}

value library_argument(machine *state, const call *made, const effect *applied, size_t operand)
{
    int64_t position = applied->operand[operand];
    if (position == RULE_RETURN)
        return made->result;
    return is_given(made, position) ? memory_settle(made->arguments[position - 1])
                                    : value_unknown(state, &code_unknown_type);
}

const code_node *library_expression(const call *made, const effect *applied, size_t operand)
{
    int64_t position = applied->operand[operand];
    return is_given(made, position) ? code_node_child(made->node, (size_t)position) : made->node;
}

static value pointer_argument(machine *state, const call *made, const effect *applied,
                              size_t operand)
{
    value given = library_argument(state, made, applied, operand);
    const code_node *expression = library_expression(made, applied, operand);
    const code_type *type = code_program_type_of(state->program, machine_unit(state), expression);
    bool is_number = (type->kind == TYPE_INTEGER || type->kind == TYPE_REAL) && !value_is(given, 0);
    if (!is_number && !(given.base && given.base->kind == OBJECT_HANDLE))
        return given;
    report(state, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH, NULL,
           "`%s` needs a buffer, and is given %s", made->name, quote(state, expression));
    return value_unknown(state, &code_pointer_type);
}

value library_buffer(machine *state, const call *made, const effect *applied, size_t operand)
{
    return access_follow(state, pointer_argument(state, made, applied, operand),
                         library_expression(made, applied, operand));
}

value library_text(machine *state, const call *made, const effect *applied, size_t operand)
{
    return text_follow(state, pointer_argument(state, made, applied, operand),
                       library_expression(made, applied, operand));
}

value library_length(machine *state, const call *made, const effect *applied, size_t operand)
{
    value length = library_argument(state, made, applied, operand);
    return length.base ? value_unknown(state, &code_size_type) : length;
}

value library_product(machine *state, const call *made, const effect *applied, size_t operand)
{
    value size = value_typed(library_length(state, made, applied, operand), &code_size_type);
    if (operand + 1 >= applied->count)
        return size;
    return value_operate(state, OP_MULTIPLY, size,
                         library_length(state, made, applied, operand + 1));
}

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

static void source(machine *state, call *made, const effect *applied)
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

static void sink(machine *state, call *made, const effect *applied)
{
    if (applied->word == SINK_PROGRAM)
        check_shell(state, made, library_argument(state, made, applied, 0));
    made->has_doubtful_path =
        taint_check_sink(state, applied->word, library_argument(state, made, applied, 0),
                         library_expression(made, applied, 0));
}

/* A result, or a buffer that the call has just written, is a clean copy. Anything else has been
 * checked where it is. */
static void sanitises(machine *state, call *made, const effect *applied)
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

static void propagates(machine *state, call *made, const effect *applied)
{
    taint marks = taint_of(library_argument(state, made, applied, 0));
    taint_note_copy(state, marks);
    add_taint(state, made, applied, 1, marks);
    made->has_propagated = true;
}

static void exposes(machine *state, call *made, const effect *applied)
{
    value shown = library_argument(state, made, applied, 0);
    const object *text = memory_pointee(shown);
    taint_check_disclosure(state, shown.symbol && shown.symbol->is_number ? 0 : taint_of(shown));
    if (text && (text->taint & TAINT_SECRET) && !text->is_transformed)
        report(state, CHECK_EXPOSED_CREDENTIAL, CONFIDENCE_MEDIUM, NULL,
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

static void secret(machine *state, call *made, const effect *applied)
{
    library_check_hard_coded(state, library_argument(state, made, applied, 0));
}

static void returns(machine *state, call *made, const effect *applied)
{
    range bounds = {MIN(applied->operand[0], applied->operand[1]), applied->operand[1]};
    made->result =
        value_within(state, bounds, bounds.high > INT32_MAX ? &code_long_type : &code_int_type);
    made->result.symbol->is_expected = true;
    made->result.symbol->taint = made->input;
}

static void returns_text(machine *state, call *made, const effect *applied)
{
    (void)applied;
    made->result = text_new(state, 0);
}

static void returns_argument(machine *state, call *made, const effect *applied)
{
    made->result = library_argument(state, made, applied, 0);
}

static void returns_up_to(machine *state, call *made, const effect *applied)
{
    value most = library_length(state, made, applied, 0);
    value count = value_within(state, (range){applied->operand[1], INT64_MAX}, &code_long_type);
    assume(state, OP_LESS_EQUAL, count, most);
    count.symbol->role = ROLE_LENGTH;
    count.symbol->is_expected = count.symbol->is_position = true;
    count.symbol->is_hedged = most.symbol && !value_is_driven(most);
    made->result = value_tainted(count, made->input);
}

static void nullable(machine *state, call *made, const effect *applied)
{
    (void)applied;
    made->result = memory_materialise(state, made->result);
    object *thing = made->result.base;
    bool is_own = thing->id > made->started && !made->has_filled;
    if (!is_own) {
        made->result = memory_nullable(state, made->result);
        thing = made->result.base;
        thing->is_seldom_null = true;
    }
    thing->may_be_null = true;
    thing->is_fresh_input = made->input && !is_own;
    if (!thing->history)
        thing->history = event_new(state, NULL, "may give null");
}

static void random_result(machine *state, call *made, const effect *applied)
{
    (void)state;
    (void)applied;
    if (made->result.symbol)
        made->result.symbol->is_driven = true;
}

static void derives(machine *state, call *made, const effect *applied)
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
    derived->is_expected = !operand.symbol;
    /* Swapping an unsigned number's bytes keeps its range. */
    if (operand.type->is_unsigned) {
        assume(state, OP_GREATER_EQUAL, made->result, value_size(0));
        assume(state, OP_LESS_EQUAL, made->result, value_size(range_of_type(operand.type).high));
        derived->is_driven = value_is_driven(operand);
    }
}

static void classifies(machine *state, call *made, const effect *applied)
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
        state->stopped |= is_member && !assume(state, OP_GREATER, character, value_size(0));
        if (is_member && character.symbol->role == ROLE_CHARACTER)
            text_learn(state, character.symbol);
    }
    made->result = value_constant(is_member, &code_int_type);
}

static void exits(machine *state, call *made, const effect *applied)
{
    (void)applied;
    bool succeeds = made->count == 1 && value_is(made->arguments[0], 0);
    if (succeeds && state->starts_program && !state->threads.current && !state->stopped)
        heap_report_lost(state);
    state->stopped = true;
}

static void check_in_handler(machine *state, const call *made)
{
    if (state->threads.in_handler)
        report(state, CHECK_SIGNAL_RACE, CONFIDENCE_MEDIUM, NULL,
               "a signal handler calls `%s`, which the signal may have interrupted", made->name);
}

static void allocates(machine *state, call *made, const effect *applied)
{
    value size = applied->count ? library_product(state, made, applied, 0) : value_size(0);
    check_in_handler(state, made);
    made->result = heap_allocate(state, applied->count ? &size : NULL, FAMILY_MALLOC);
    made->result.base->blank = BLANK_UNSET;
}

static void allocates_stack(machine *state, call *made, const effect *applied)
{
    value size = library_length(state, made, applied, 0);
    heap_check_size(state, size, REASONABLE_STACK);
    made->result = value_pointer(object_new(state, OBJECT_LOCAL), &code_pointer_type);
    object_resize(made->result.base, size);
}

static void zeroed(machine *state, call *made, const effect *applied)
{
    (void)state;
    (void)applied;
    if (made->result.base)
        made->result.base->blank = BLANK_ZERO;
}

static void reallocates(machine *state, call *made, const effect *applied)
{
    value old = library_argument(state, made, applied, 0),
          size = library_product(state, made, applied, 1);
    heap_release(state, old, FAMILY_MALLOC, library_expression(made, applied, 0));
    made->result = heap_allocate(state, &size, FAMILY_MALLOC);
    object *replaced = memory_pointee(old), *block = made->result.base;
    if (!replaced || replaced->is_null)
        return;
    memory_copy(state, block, replaced);
    block->blank = BLANK_UNKNOWN;
    block->replaced = replaced;
}

static void frees(machine *state, call *made, const effect *applied)
{
    check_in_handler(state, made);
    heap_release(state, library_argument(state, made, applied, 0), FAMILY_MALLOC,
                 library_expression(made, applied, 0));
}

static void opens(machine *state, call *made, const effect *applied)
{
    object *handle = object_new(state, OBJECT_HANDLE);
    handle->history = event_new(state, NULL, "opens it");
    handle->is_file = made->count && rules_call_effect(state->rules, made->node, EFFECT_USES_FILE);
    handle->is_named_by_user = made->has_doubtful_path;
    handle->file = handle->is_file ? race_shared_file(state, text_known(made->arguments[0])) : NULL;
    made->result = value_pointer(handle, &code_pointer_type);
    if (applied->kind == EFFECT_OPENS)
        return;
    made->result = value_within(state, (range){-1, INT16_MAX}, &code_int_type);
    handle->descriptor = made->result.symbol;
    handle->descriptor->pointee = handle;
    handle->descriptor->is_expected = true;
}

static void closes(machine *state, call *made, const effect *applied)
{
    handle_close(state, library_argument(state, made, applied, 0),
                 library_expression(made, applied, 0));
}

static void uses(machine *state, call *made, const effect *applied)
{
    value used = library_argument(state, made, applied, 0);
    if (used.base && used.base->kind == OBJECT_LITERAL &&
        !rules_call_effect(state->rules, made->node, EFFECT_COMPARES)) {
        report(state, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH, NULL,
               "`%s` needs a stream, and is given a string", made->name);
    } else if (memory_pointee(used) || used.type->kind == TYPE_POINTER) {
        if (!used.base && memory_pointee(used) && memory_pointee(used)->descriptor)
            used = value_pointer(memory_pointee(used), &code_pointer_type);
        object *file = access_follow(state, used, library_expression(made, applied, 0)).base->file;
        if (file && rules_call_effect(state->rules, made->node, EFFECT_EXPOSES))
            race_note_access(state, value_pointer(file, &code_unknown_type), true);
    }
}

static void keeps(machine *state, call *made, const effect *applied)
{
    memory_escape(library_argument(state, made, applied, 0));
}

static void sets(machine *state, call *made, const effect *applied)
{
    object *thing = memory_pointee(library_argument(state, made, applied, 0));
    if (thing)
        memory_forget(thing);
}

static void checks_file(machine *state, call *made, const effect *applied)
{
    value path = library_argument(state, made, applied, 0);
    file_check *check_made = ARENA_NEW(state->pool, file_check);
    *check_made = (file_check){memory_pointee(memory_materialise(state, path)), text_known(path),
                               event_new(state, NULL, "checks the file"), state->file_checks};
    state->file_checks = check_made;
}

static void uses_file(machine *state, call *made, const effect *applied)
{
    value path = library_argument(state, made, applied, 0);
    for (file_check **link = &state->file_checks; *link; link = &(*link)->older) {
        const file_check *earlier = *link;
        if (earlier->path != memory_pointee(path) &&
            (!earlier->text || g_strcmp0(earlier->text, text_known(path)) != 0))
            continue;
        bool is_incidental = earlier->text && !state->starts_program &&
                             rules_call_effect(state->rules, earlier->where->node, EFFECT_SETS);
        report(state, CHECK_FILE_RACE, is_incidental ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM,
               earlier->where, "the file at %s can be replaced between its check and `%s`",
               quote(state, library_expression(made, applied, 0)), made->name);
        *link = earlier->older;
        return;
    }
}

static void starts_thread(machine *state, call *made, const effect *applied)
{
    value argument = library_argument(state, made, applied, 1);
    bool is_handler = applied->kind == EFFECT_HANDLES_SIGNAL;
    race_run_thread(state, library_argument(state, made, applied, 0), is_handler ? NULL : &argument,
                    is_handler);
}

static void joins(machine *state, call *made, const effect *applied)
{
    (void)made;
    (void)applied;
    state->threads.joined = state->threads.started;
    state->done.consumed -= state->done.consumed > 0;
}

static void locks(machine *state, call *made, const effect *applied)
{
    value lock = library_argument(state, made, applied, 0);
    race_set_lock(state, applied->count ? &lock : NULL, applied->kind == EFFECT_LOCKS);
}

static void consumes(machine *state, call *made, const effect *applied)
{
    (void)made;
    (void)applied;
    state->done.consumed++;
    state->last_start = event_new(state, NULL, "starts it");
}

/* The effects that are missing here are read by the patterns, or by library_apply. */
static effect_handler *const handlers[EFFECT_KINDS] = {
    [EFFECT_SOURCE] = source,
    [EFFECT_SINK] = sink,
    [EFFECT_SANITISES] = sanitises,
    [EFFECT_PROPAGATES] = propagates,
    [EFFECT_EXPOSES] = exposes,
    [EFFECT_SECRET] = secret,
    [EFFECT_RETURNS] = returns,
    [EFFECT_RETURNS_TEXT] = returns_text,
    [EFFECT_RETURNS_ARGUMENT] = returns_argument,
    [EFFECT_RETURNS_UP_TO] = returns_up_to,
    [EFFECT_NULLABLE] = nullable,
    [EFFECT_RANDOM] = random_result,
    [EFFECT_DERIVES] = derives,
    [EFFECT_EXITS] = exits,
    [EFFECT_ALLOCATES] = allocates,
    [EFFECT_ALLOCATES_STACK] = allocates_stack,
    [EFFECT_ZEROED] = zeroed,
    [EFFECT_REALLOCATES] = reallocates,
    [EFFECT_FREES] = frees,
    [EFFECT_OPENS] = opens,
    [EFFECT_OPENS_DESCRIPTOR] = opens,
    [EFFECT_CLOSES] = closes,
    [EFFECT_USES] = uses,
    [EFFECT_KEEPS] = keeps,
    [EFFECT_SETS] = sets,
    [EFFECT_READS] = library_reads,
    [EFFECT_WRITES] = library_writes,
    [EFFECT_MOVES] = library_moves,
    [EFFECT_FILLS] = library_fills,
    [EFFECT_STRING] = library_string,
    [EFFECT_WRITES_STRING] = library_writes_string,
    [EFFECT_COPIES] = library_copies,
    [EFFECT_APPENDS] = library_appends,
    [EFFECT_DUPLICATES] = library_duplicates,
    [EFFECT_MEASURES] = library_measures,
    [EFFECT_COMPARES] = library_compares,
    [EFFECT_SEARCHES] = library_searches,
    [EFFECT_SPANS] = library_spans,
    [EFFECT_SPANS_UNTIL] = library_spans,
    [EFFECT_SPLITS] = library_splits,
    [EFFECT_PARSES] = library_parses,
    [EFFECT_CLASSIFIES] = classifies,
    [EFFECT_RESOLVES] = library_resolves,
    [EFFECT_PRINTS] = library_prints,
    [EFFECT_FORMATS] = library_formats,
    [EFFECT_SCANS] = library_scans,
    [EFFECT_CHECKS_FILE] = checks_file,
    [EFFECT_USES_FILE] = uses_file,
    [EFFECT_STARTS_THREAD] = starts_thread,
    [EFFECT_HANDLES_SIGNAL] = starts_thread,
    [EFFECT_JOINS] = joins,
    [EFFECT_LOCKS] = locks,
    [EFFECT_UNLOCKS] = locks,
    [EFFECT_CONSUMES] = consumes,
};

void library_apply(machine *state, call *made, const function_rule *rule)
{
    made->started = state->clock;
    made->result = value_unknown(state, &code_unknown_type);
    made->result.symbol->is_expected =
        !rule_effect(rule, EFFECT_PURE) || rule_effect(rule, EFFECT_STATUS);
    for (guint i = 0; i < rule->effects->len; i++) {
        effect applied = g_array_index(rule->effects, effect, i);
        if (!handlers[applied.kind] || (applied.onwards && !is_given(made, applied.operand[0])))
            continue;
        do {
            state->node = made->node;
            handlers[applied.kind](state, made, &applied);
        } while (applied.onwards && is_given(made, ++applied.operand[0]));
    }
    state->done.changes += !rule_effect(rule, EFFECT_PURE);
    state->epoch += rule_effect(rule, EFFECT_SETS_GLOBALS) != NULL;
    state->steps += rule->effects->len;
}
