/* The engine is a symbolic interpreter. It runs one path through a function at a time, stepping
 * into the functions that it calls. A number is `scale * symbol + offset`, where a symbol stands
 * for an unknown with a range; a pointer adds an object to that. Where a condition could go either
 * way the explorer chooses, and the ranges narrow to match. The next path starts afresh, so no
 * state is ever copied or merged.
 *
 * A flaw is reported if it is certain on the path, or if it is possible and input or a loop can
 * drive the value there. What is merely unknown is taken to be fine. */
#ifndef CODE_MACHINE_H
#define CODE_MACHINE_H

#include "services/vulnd/code/engine/rules.h"
#include "services/vulnd/code/flow.h"
#include "services/vulnd/code/program.h"

typedef struct object object;
typedef struct symbol symbol;
typedef struct explorer explorer;

/* INT64_MIN and INT64_MAX stand for no bound. */
typedef struct {
    int64_t low, high;
} range;

typedef struct {
    object *base;   /* or NULL for a number */
    symbol *symbol; /* or NULL for a constant */
    int64_t scale, offset;
    const code_type *type; /* resolved */
} value;

/* Where something is stored: its address, with the type of what is there. */
typedef value place;

/* Something that happened on this path, which a finding may cite. */
typedef struct event {
    const struct event *earlier;
    const struct event *call; /* that led to its function; or NULL */
    const code_function *function;
    const code_node *node;
    const char *note; /* follows the node's text */
    uint32_t time;
} event;

/* A bit for each input that has gone into some data, and one for credentials. */
typedef uint64_t taint;
enum { MOST_INPUTS = 63 };
#define TAINT_SECRET (UINT64_C(1) << MOST_INPUTS)
#define TAINT_INPUT (TAINT_SECRET - 1)

typedef struct {
    const event *history;
    uint64_t tested[2];  /* the ASCII characters that the program has looked for in it */
    uint8_t safe_for;    /* a bit for each sink_kind */
    bool is_resolved;    /* a canonical path, so that a check of its prefix suffices */
    const event *opened; /* where a file that the user chose was opened for it; or NULL */
    bool is_argument;    /* from the command line or the environment */
    bool is_unquoted;    /* it stands in SQL outside quotes, where escaping them is no help */
    bool is_stored;      /* from a file */
} input;

typedef enum {
    ROLE_NONE,
    ROLE_LENGTH,    /* of a string */
    ROLE_CHARACTER, /* `left` is its address */
    ROLE_MATCH,     /* 0 if the text `about` equals a constant */
    ROLE_VERDICT,   /* of an unseen function on the text `about` */
    ROLE_ROUNDS,    /* how many rounds of a loop, or levels of a recursion, were skipped */
} symbol_role;

struct symbol {
    range bounds;
    int64_t excluded;
    taint taint, about;
    uint8_t role;
    uint8_t op; /* with `left` and `right`, if it was derived from others */
    uint8_t depth;
    bool has_excluded;
    bool is_driven;   /* input, or a loop, takes it to the ends of its range */
    bool is_hedged;   /* it passed a test that its range does not capture */
    bool is_settling; /* rounds whose bounds are still being learnt: see loop.c */
    bool is_unsure;   /* rounds that something unknown may cut short */
    bool is_vague;    /* nor can its relations be trusted to be tight */
    bool is_capped;   /* a comparison with a constant set its upper bound */
    bool is_number;   /* it was read as one, so it is no address */
    bool is_expected; /* a library's result, which can well go either way */
    bool is_external; /* the result of a function from outside the program */
    bool is_position; /* where a search ended */
    uint32_t id;
    uint32_t zeroed_in; /* the frame whose test found it to be 0 */
    value left, right;
    object *pointee; /* made at first use; for a descriptor, what it has open */
    const event *history;
    symbol *older_derived;
};

/* a - b <= bound */
typedef struct relation {
    symbol *a, *b;
    int64_t bound;
    struct relation *older;
    uint32_t rank; /* how many are older */
} relation;

typedef struct cell {
    value at;           /* the offset */
    const char *member; /* or NULL */
    value content;      /* for a member, `base` is its own object */
    struct cell *older;
} cell;

typedef enum {
    OBJECT_FOREIGN, /* it was there before, and little is known of it */
    OBJECT_LOCAL,
    OBJECT_GLOBAL,
    OBJECT_LITERAL,
    OBJECT_HEAP,
    OBJECT_HANDLE,
    OBJECT_FUNCTION,
    OBJECT_ARGUMENTS, /* argv */
} object_kind;

typedef enum { BLANK_UNKNOWN, BLANK_UNSET, BLANK_ZERO } blank_kind;
typedef enum { FAMILY_MALLOC, FAMILY_NEW, FAMILY_NEW_ARRAY } heap_family;

struct object {
    uint8_t kind;
    uint32_t id;
    uint32_t frame;   /* that a local belongs to; or whose test found this to be null */
    const char *name; /* of its variable, member or function; or NULL */
    const event *history;
    const code_function *function; /* that it is */
    object *parent;                /* of a member */
    object *older;
    bool is_first_member;
    bool is_reported; /* it has had its finding on this path */
    bool is_marked;   /* by a walk */

    /* What it holds. */
    cell *cells;
    uint8_t cell_count;
    uint8_t blank;                    /* what is there where no cell is */
    uint32_t epoch;                   /* of a global's cells */
    const code_type *type;            /* as declared; or NULL */
    const code_type *stored_as;       /* failing that, how it was first filled; or NULL */
    const code_variable *live_member; /* of a union */
    value size;
    bool has_size;
    bool is_volatile, is_constant;
    bool is_counter; /* it is counted up or down, and is not a local */
    bool is_option;  /* getopt's optarg */

    /* The string at its start. */
    value length;
    const char *text; /* if it is known */
    int64_t solid;    /* how many bytes are known not to be NUL */
    const event *unterminated_by;
    bool has_length;
    bool was_measured;    /* tests on an earlier length may have been forgotten */
    bool is_unterminated; /* it was filled with bytes that may hold no NUL */
    bool is_padded;       /* zeros follow it */

    /* Where that came from. */
    taint taint;
    bool has_prefix;     /* it starts with something other than input */
    bool is_sql;         /* it starts as a statement does */
    bool is_transformed; /* it has been encrypted or hashed in place */

    /* Whether the pointer to it is null. One that may be null, but leads into an object that is
     * surely there, has an object of its own, with that one as its `alias`. */
    object *alias;
    value alias_at;
    bool may_be_null, is_null;
    bool is_seldom_null; /* so an untested use is only a doubt */
    bool is_guess;       /* nothing says that it can be null */
    bool is_fresh_input; /* it says whether more input came */
    bool seeks_dots;     /* it is null if a path has no ".." */

    /* The life of an allocation or handle. */
    uint8_t family;
    object *replaced; /* by realloc; it lives on if this turns out null */
    symbol *descriptor;
    bool is_released;
    bool has_escaped;      /* something that is not tracked may point to it */
    bool is_surrendered;   /* unseen code may have released it */
    bool is_held;          /* a local of the first frame points to it at the end */
    bool is_file;          /* it was opened by path */
    bool is_named_by_user; /* and the program's user chose that freely */

    /* Threads. */
    uint32_t thread; /* that made it */
    struct touch *accesses;
    object *file; /* that a handle has open, if other threads can open it too */
    bool is_atomic, is_raced;
};

/* Counts of what a path has done, so that two moments can be compared. */
typedef struct {
    uint32_t changes; /* to anything but the current function's own scalars */
    uint32_t forks;
    uint32_t guesses;       /* forks on values of which nothing is known */
    uint32_t input_forks;   /* forks on whether more input comes, or on a number in it */
    uint32_t loop_guesses;  /* guesses at how often a loop runs */
    uint32_t counter_reads; /* of numbers that are counted up or down, and are not locals */
    uint32_t limit_tests;   /* comparisons of those */
    uint32_t consumed;      /* threads and processes started */
} tally;

typedef struct loop_state loop_state;

typedef struct frame {
    const code_function *function;
    struct frame *caller;
    const event *call; /* NULL in the first frame */
    object **locals;
    loop_state **loops; /* by step */
    uint8_t *visits;    /* of each label, by step */
    value *arguments;
    size_t argument_count;
    value result;
    symbol *skipped; /* set if a recursion jumped ahead to this frame */
    uint32_t id, depth, guesses;
    tally at_entry;
} frame;

typedef struct {
    uint32_t current, started, joined; /* threads are numbered from 1 */
    uint64_t locks;
    bool in_handler;
    bool is_opaque; /* a thread has called unseen code, which may synchronise */
} threading;

/* What a name, or a named type, has been looked up as. */
typedef struct {
    const void *key;
    const code_variable *global;
    const code_function *function;
    const function_rule *rule;
    const code_type *type;
} meaning;

enum { MEANINGS = 4096 };

typedef enum { WISH_NONE, WISH_TRUE, WISH_FALSE } wish;

typedef struct {
    const code_program *program;
    const code_rules *rules;
    explorer *explorer;
    GHashTable *reported; /* across paths: see report.c */
    code_results *results;
    GHashTable *globals;      /* declaration, or name, to object */
    GHashTable *said;         /* shared with the patterns */
    GHashTable *secret_names; /* a cache of name_is_credential */
    meaning *meanings;        /* a cache of MEANINGS, by address */
    arena *pool;              /* for this path */

    uintptr_t stack_start; /* the interpreter's own */
    const code_unit *home; /* of the first frame */
    frame *frame;
    const code_node *node; /* being evaluated */
    object *objects;
    symbol *derived;
    relation *relations;
    const event *decisions, *last_start; /* the latter of a thread or process */
    input inputs[MOST_INPUTS];
    size_t input_count;
    value token_source; /* strtok's */
    threading threads;
    uint32_t clock;        /* numbers events, symbols, objects and frames */
    uint32_t steps;        /* work done */
    uint32_t steps_abroad; /* of those, in other files than `home` */
    uint32_t epoch;        /* advances when unseen code may have changed the globals */
    tally done;
    uint32_t blind_guesses; /* those made in calls that have returned */
    uint32_t open_loops;
    wish wish; /* for the next fork */
    struct file_check *file_checks;
    bool starts_program;   /* the first frame is main */
    bool asked_for_secret; /* the last thing printed was such a prompt */
    bool is_patient;       /* it runs certain loops to their end, however long */
    bool wants_patience;   /* a certain loop was cut short */
    bool is_doubtful;      /* the path may well be impossible */
    bool is_cut_short;     /* it ran out of steps */
    bool stopped;
} machine;

/* A call whose arguments have been evaluated. */
typedef struct {
    const code_node *node;
    const char *name;
    value *arguments;
    size_t count;
    value result;
    bool is_understood; /* the callee cannot assign to a variable that is passed */

    /* What earlier effects of a rule have done. */
    uint32_t started; /* the clock before them */
    taint input;
    bool has_filled, has_propagated, has_doubtful_path;
} call;

static inline const code_unit *machine_unit(const machine *state)
{
    return state->frame->function->unit;
}

static inline const code_type *machine_resolve(const machine *state, const code_type *type)
{
    if (type->kind != TYPE_NAMED)
        return type;
    meaning *known = &state->meanings[(uintptr_t)type / sizeof *type % MEANINGS];
    if (known->key != type)
        *known = (meaning){type, .type = code_program_resolve(state->program, type)};
    return known->type;
}

/* `name` is a NODE_NAME, in the current function, that is not a local. */
static inline meaning machine_look_up(const machine *state, const code_node *name)
{
    meaning *known = &state->meanings[(uintptr_t)name / sizeof *name % MEANINGS];
    if (known->key != name)
        *known =
            (meaning){name, code_program_global(state->program, machine_unit(state), name->name),
                      code_program_function(state->program, machine_unit(state), name->name),
                      .rule = rules_find(state->rules, name->name)};
    return *known;
}

/* The resolved type that a pointer or array leads to. */
static inline const code_type *machine_target(const machine *state, const code_type *type)
{
    return code_type_points(type) ? machine_resolve(state, type->target) : &code_unknown_type;
}

#endif
