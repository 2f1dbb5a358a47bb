/* What the engine knows of functions whose source it does not have. default.rules holds the
 * built-in knowledge, and docs/code.md describes the language. */
#ifndef CODE_RULES_H
#define CODE_RULES_H

#include "services/vulnd/code/engine.h"
#include "services/vulnd/code/engine/checks.h"

extern const char code_default_rules[];

typedef enum {
    SINK_COMMAND,
    SINK_SQL,
    SINK_PATH,
    SINK_FORMAT,
    SINK_PROGRAM,
    SINK_ANY,
    SINK_NONE
} sink_kind;

typedef enum {
    EFFECT_SOURCE,
    EFFECT_SINK,
    EFFECT_SANITISES,
    EFFECT_PROPAGATES,
    EFFECT_EXPOSES,
    EFFECT_SECRET,
    EFFECT_REPORT,
    EFFECT_AT_LEAST,
    EFFECT_MUST_CHECK,
    EFFECT_STATUS,
    EFFECT_RETURNS,
    EFFECT_RETURNS_TEXT,
    EFFECT_RETURNS_ARGUMENT,
    EFFECT_RETURNS_UP_TO,
    EFFECT_NULLABLE,
    EFFECT_PURE,
    EFFECT_RANDOM,
    EFFECT_DERIVES,
    EFFECT_EXITS,
    EFFECT_ASSERTS,
    EFFECT_ALLOCATES,
    EFFECT_ALLOCATES_STACK,
    EFFECT_ZEROED,
    EFFECT_REALLOCATES,
    EFFECT_FREES,
    EFFECT_OPENS,
    EFFECT_OPENS_DESCRIPTOR,
    EFFECT_CLOSES,
    EFFECT_USES,
    EFFECT_KEEPS,
    EFFECT_SETS,
    EFFECT_READS,
    EFFECT_WRITES,
    EFFECT_MOVES,
    EFFECT_FILLS,
    EFFECT_STRING,
    EFFECT_WRITES_STRING,
    EFFECT_COPIES,
    EFFECT_APPENDS,
    EFFECT_DUPLICATES,
    EFFECT_MEASURES,
    EFFECT_COMPARES,
    EFFECT_SEARCHES,
    EFFECT_SPANS,
    EFFECT_SPANS_UNTIL,
    EFFECT_SPLITS,
    EFFECT_PARSES,
    EFFECT_CLASSIFIES,
    EFFECT_RESOLVES,
    EFFECT_PRINTS,
    EFFECT_FORMATS,
    EFFECT_SCANS,
    EFFECT_CHECKS_FILE,
    EFFECT_USES_FILE,
    EFFECT_STARTS_THREAD,
    EFFECT_HANDLES_SIGNAL,
    EFFECT_JOINS,
    EFFECT_LOCKS,
    EFFECT_UNLOCKS,
    EFFECT_ALGORITHM,
    EFFECT_CONSUMES,
    EFFECT_SETS_GLOBALS,
    EFFECT_KINDS
} effect_kind;

_Static_assert(EFFECT_KINDS <= 64, "function_rule.kinds has a bit for each");

enum { RULE_RETURN = 0, RULE_ABSENT = -1, RULE_MOST_OPERANDS = 3 };

typedef struct {
    effect_kind kind;
    unsigned word;                       /* a sink_kind or a check */
    int64_t operand[RULE_MOST_OPERANDS]; /* positions from 1, RULE_RETURN, or numbers */
    size_t count;
    bool onwards; /* the first operand was written as "2+" */
} effect;

typedef struct {
    GArray *effects; /* of effect, applied in order */
    uint64_t kinds;  /* a bit for each effect_kind among them */
    bool from_user;
} function_rule;

/* `name` is interned. NULL if nothing is known. */
const function_rule *rules_find(const code_rules *rules, const char *name);

/* The first effect of a kind; or NULL. `rule` may be NULL. */
const effect *rule_effect(const function_rule *rule, effect_kind kind);

/* The same for the function that `node` calls, if it is a call. */
const effect *rules_call_effect(const code_rules *rules, const code_node *node, effect_kind kind);

#endif
