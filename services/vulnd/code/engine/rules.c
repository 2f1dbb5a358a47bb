#include "services/vulnd/code/engine/rules.h"

#define RULES_FORMAT "ferrule-rules/1"

enum { LAST_POSITION = 32 };

struct code_rules {
    GHashTable *by_name; /* interned name to function_rule */
    GPtrArray *user_names;
};

/* An effect's operands are spelt with a letter each: p an argument's position, r a position or
 * "return", n a number, k a kind of sink, c a check's name. Those after ? may be left out. */
static const struct {
    const char *name, *operands;
} grammar[EFFECT_KINDS] = {
    [EFFECT_SOURCE] = {"source", "r"},
    [EFFECT_SINK] = {"sink", "kp"},
    [EFFECT_SANITISES] = {"sanitises", "kr"},
    [EFFECT_PROPAGATES] = {"propagates", "pr"},
    [EFFECT_EXPOSES] = {"exposes", "p"},
    [EFFECT_SECRET] = {"secret", "p"},
    [EFFECT_REPORT] = {"report", "c"},
    [EFFECT_AT_LEAST] = {"at_least", "cpn"},
    [EFFECT_MUST_CHECK] = {"must_check", ""},
    [EFFECT_STATUS] = {"status", "nn"},
    [EFFECT_RETURNS] = {"returns", "nn"},
    [EFFECT_RETURNS_TEXT] = {"returns_text", ""},
    [EFFECT_RETURNS_ARGUMENT] = {"returns_argument", "p"},
    [EFFECT_RETURNS_UP_TO] = {"returns_up_to", "pn"},
    [EFFECT_NULLABLE] = {"nullable", ""},
    [EFFECT_PURE] = {"pure", ""},
    [EFFECT_RANDOM] = {"random", ""},
    [EFFECT_DERIVES] = {"derives", "p"},
    [EFFECT_EXITS] = {"exits", ""},
    [EFFECT_ASSERTS] = {"asserts", "p"},
    [EFFECT_ALLOCATES] = {"allocates", "?pp"},
    [EFFECT_ALLOCATES_STACK] = {"allocates_stack", "p"},
    [EFFECT_ZEROED] = {"zeroed", ""},
    [EFFECT_REALLOCATES] = {"reallocates", "pp?p"},
    [EFFECT_FREES] = {"frees", "p"},
    [EFFECT_OPENS] = {"opens", ""},
    [EFFECT_OPENS_DESCRIPTOR] = {"opens_descriptor", ""},
    [EFFECT_CLOSES] = {"closes", "p"},
    [EFFECT_USES] = {"uses", "p"},
    [EFFECT_KEEPS] = {"keeps", "p"},
    [EFFECT_SETS] = {"sets", "p"},
    [EFFECT_READS] = {"reads", "pp?p"},
    [EFFECT_WRITES] = {"writes", "pp?p"},
    [EFFECT_MOVES] = {"moves", "ppp"},
    [EFFECT_FILLS] = {"fills", "pp?p"},
    [EFFECT_STRING] = {"string", "p"},
    [EFFECT_WRITES_STRING] = {"writes_string", "p?p"},
    [EFFECT_COPIES] = {"copies", "pp?p"},
    [EFFECT_APPENDS] = {"appends", "pp?p"},
    [EFFECT_DUPLICATES] = {"duplicates", "p?p"},
    [EFFECT_MEASURES] = {"measures", "p?p"},
    [EFFECT_COMPARES] = {"compares", "pp?p"},
    [EFFECT_SEARCHES] = {"searches", "pp"},
    [EFFECT_SPANS] = {"spans", "pp"},
    [EFFECT_SPANS_UNTIL] = {"spans_until", "pp"},
    [EFFECT_SPLITS] = {"splits", "p"},
    [EFFECT_PARSES] = {"parses", "pn"},
    [EFFECT_CLASSIFIES] = {"classifies", "p"},
    [EFFECT_RESOLVES] = {"resolves", "pp"},
    [EFFECT_PRINTS] = {"prints", "p"},
    [EFFECT_FORMATS] = {"formats", "rp?p"},
    [EFFECT_SCANS] = {"scans", "p?p"},
    [EFFECT_CHECKS_FILE] = {"checks_file", "p"},
    [EFFECT_USES_FILE] = {"uses_file", "p"},
    [EFFECT_STARTS_THREAD] = {"starts_thread", "pp"},
    [EFFECT_HANDLES_SIGNAL] = {"handles_signal", "p"},
    [EFFECT_JOINS] = {"joins", ""},
    [EFFECT_LOCKS] = {"locks", "?p"},
    [EFFECT_UNLOCKS] = {"unlocks", "?p"},
    [EFFECT_ALGORITHM] = {"algorithm", "p"},
    [EFFECT_CONSUMES] = {"consumes", ""},
    [EFFECT_SETS_GLOBALS] = {"sets_globals", ""},
};

typedef struct {
    code_rules *rules;
    const char *origin;
    unsigned line;
    bool from_user;
    ferrule_error *error;
} reader;

static bool refuse(const reader *in, const char *word, const char *problem)
{
    return error_set(in->error, FERRULE_INVALID, "%s, line %u: \"%.60s\" %s; see docs/code.md",
                     in->origin, in->line, word, problem);
}

static bool read_word(const reader *in, char letter, const char *word, effect *made)
{
    static const char *const sinks[] = {"command", "sql", "path", "format", "program", "any"};
    size_t count = letter == 'k' ? G_N_ELEMENTS(sinks) - (made->kind == EFFECT_SINK) : CHECK_COUNT;
    for (made->word = 0; made->word < count; made->word++) {
        if (g_str_equal(word, letter == 'k' ? sinks[made->word] : checks[made->word].id))
            return true;
    }
    return refuse(in, word,
                  letter == 'k' ? "is not command, sql, path, format or program"
                                : "is not the name of a check");
}

static bool read_operand(const reader *in, char letter, char *word, effect *made)
{
    if (letter == 'k' || letter == 'c')
        return read_word(in, letter, word, made);
    int64_t *operand = &made->operand[made->count++];
    if (letter == 'n')
        return g_ascii_string_to_signed(word, 10, INT64_MIN, INT64_MAX, operand, NULL) ||
               refuse(in, word, "is not a number");
    if (letter == 'r' && g_str_equal(word, "return")) {
        *operand = RULE_RETURN;
        return true;
    }
    if (made->count == 1 && g_str_has_suffix(word, "+")) {
        made->onwards = true;
        word[strlen(word) - 1] = '\0';
    }
    return g_ascii_string_to_signed(word, 10, 1, LAST_POSITION, operand, NULL) ||
           refuse(in, word, "is not an argument's position, counted from 1");
}

static bool read_effect(const reader *in, const char *name, const char *operands, GArray *effects)
{
    effect made = {.operand = {RULE_ABSENT, RULE_ABSENT, RULE_ABSENT}};
    if (g_str_equal(name, "like")) {
        const function_rule *model = rules_find(in->rules, code_intern(operands));
        if (model)
            g_array_append_vals(effects, model->effects->data, model->effects->len);
        return model || refuse(in, operands, "has no rule to be like");
    }
    while (made.kind < EFFECT_KINDS && !g_str_equal(name, grammar[made.kind].name))
        made.kind++;
    if (made.kind == EFFECT_KINDS)
        return refuse(in, name, "is not an effect");
    g_auto(GStrv) words = g_strsplit(operands, ",", -1);
    const char *letter = grammar[made.kind].operands;
    for (char **word = words; *word; word++, letter++) {
        letter += *letter == '?';
        if (!*letter)
            return refuse(in, name, "has too many operands");
        if (!read_operand(in, *letter, g_strstrip(*word), &made))
            return false;
    }
    g_array_append_val(effects, made);
    return !*letter || *letter == '?' ||
           memchr(grammar[made.kind].operands, '?',
                  (size_t)(letter - grammar[made.kind].operands)) ||
           refuse(in, name, "has too few operands");
}

/* `text` is as "source(1) nullable", and is cut up. */
static bool read_effects(const reader *in, char *text, GArray *effects)
{
    while (*(text += strspn(text, " \t"))) {
        char *name = text, *operands = text + strcspn(text, " \t(");
        bool has_operands = *operands == '(';
        text = has_operands ? strchr(operands, ')') : operands;
        if (!text)
            return refuse(in, name, "lacks its closing parenthesis");
        bool more = *text;
        *operands = *text = '\0';
        text += more;
        if (!read_effect(in, name, g_strstrip(operands + has_operands), effects))
            return false;
    }
    return true;
}

static void free_rule(void *element)
{
    function_rule *rule = element;
    g_array_unref(rule->effects);
    g_free(rule);
}

static void extend(const reader *in, const char *name, const GArray *effects)
{
    function_rule *rule = g_hash_table_lookup(in->rules->by_name, name);
    if (!rule) {
        rule = g_new0(function_rule, 1);
        rule->effects = g_array_new(FALSE, FALSE, sizeof(effect));
        g_hash_table_insert(in->rules->by_name, (void *)name, rule);
    }
    if (in->from_user && !rule->from_user)
        g_ptr_array_add(in->rules->user_names, (void *)name);
    rule->from_user |= in->from_user;
    g_array_append_vals(rule->effects, effects->data, effects->len);
    for (guint i = 0; i < effects->len; i++)
        rule->kinds |= UINT64_C(1) << g_array_index(effects, effect, i).kind;
}

/* `names: effects`. A name may hold "::". */
static bool read_rule(const reader *in, char *line)
{
    char *colon = strrchr(line, ':');
    if (!colon || colon == line)
        return refuse(in, line, "is not of the form \"name: effect(...)\"");
    *colon = '\0';
    g_autoptr(GArray) effects = g_array_new(FALSE, FALSE, sizeof(effect));
    if (!read_effects(in, colon + 1, effects))
        return false;
    g_auto(GStrv) names = g_strsplit_set(line, " \t,", -1);
    for (char **name = names; *name; name++) {
        if (**name)
            extend(in, code_intern(*name), effects);
    }
    return true;
}

static bool read_rules(reader *in, const char *text)
{
    g_autofree char *plain = code_source_text(text, strlen(text));
    g_auto(GStrv) lines = g_strsplit(plain, "\n", -1);
    bool first = true;
    for (char **line = lines; *line; line++) {
        in->line++;
        *strchrnul(*line, '#') = '\0';
        if (!*g_strstrip(*line))
            continue;
        bool is_format = first && g_str_has_prefix(*line, "ferrule-rules/");
        first = false;
        if (is_format && !g_str_equal(*line, RULES_FORMAT))
            return refuse(in, *line, "is not " RULES_FORMAT ", which this version reads");
        if (!is_format && !read_rule(in, *line))
            return false;
    }
    return true;
}

code_rules *code_rules_new(void)
{
    code_rules *rules = g_new(code_rules, 1);
    rules->by_name = g_hash_table_new_full(NULL, NULL, NULL, free_rule);
    rules->user_names = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    ferrule_error error;
    if (!read_rules(&(reader){rules, "default.rules", 0, false, &error}, code_default_rules))
        g_error("%s", error.message);
    return rules;
}

void code_rules_free(code_rules *rules)
{
    if (!rules)
        return;
    g_hash_table_unref(rules->by_name);
    g_ptr_array_unref(rules->user_names);
    g_free(rules);
}

bool code_rules_add(code_rules *rules, const char *text, const char *origin, ferrule_error *error)
{
    return read_rules(&(reader){rules, origin, 0, true, error}, text);
}

const char *const *code_rules_user_names(const code_rules *rules)
{
    return (const char *const *)rules->user_names->pdata;
}

const function_rule *rules_find(const code_rules *rules, const char *name)
{
    return g_hash_table_lookup(rules->by_name, name);
}

const effect *rule_effect(const function_rule *rule, effect_kind kind)
{
    if (!rule || !(rule->kinds >> kind & 1))
        return NULL;
    const effect *found = &g_array_index(rule->effects, effect, 0);
    while (found->kind != kind)
        found++;
    return found;
}

const effect *rules_call_effect(const code_rules *rules, const code_node *node, effect_kind kind)
{
    const char *name = code_node_callee(node);
    return name ? rule_effect(rules_find(rules, name), kind) : NULL;
}
