/* Credentials in the source. A message never repeats a secret. */
#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/pattern.h"

enum {
    SHORTEST_SECRET = 3,
    SHORTEST_KEY = 8,
    LONGEST_KEY = 64,
    SHORTEST_TOKEN = 16,
    DEEPEST_LIST = 3
};

/* Not a prompt, a format, a path, a mask, or the name of a setting. */
static bool could_be_secret(const char *text)
{
    size_t length = strlen(text);
    code_token whole = {.text = text, .length = (uint32_t)length};
    bool names_setting = strchr(text, '_') && !strpbrk(text, "0123456789") && name_is_macro(text);
    return length >= SHORTEST_SECRET && !strpbrk(text, "\n\t") && !strstr(text, "%s") &&
           !strchr("/.-<$ ", text[0]) && !strchr(": =", text[length - 1]) && !names_setting &&
           strspn(text, "*xX") < length && !code_token_among(&whole, "none null true false");
}

static bool follows_with_value(const char *text, const char *label)
{
    const char *found = strcasestr(text, label);
    if (!found)
        return false;
    found += strlen(label);
    found += *found == '\'' || *found == '"';
    return strcspn(found, "%?$*<;&'\" \n\r:") >= SHORTEST_SECRET;
}

/* Long, and changing between capitals, small letters and digits far more often than words do. */
static bool is_token(const char *word, size_t length)
{
    size_t changes = 0;
    for (size_t i = 1; i < length; i++)
        changes += g_ascii_isdigit(word[i]) != g_ascii_isdigit(word[i - 1]) ||
                   g_ascii_isupper(word[i]) != g_ascii_isupper(word[i - 1]);
    return length >= SHORTEST_TOKEN && changes * 3 >= length;
}

/* A token after a word that says what it is, or one that starts as its issuer's all do. */
static bool holds_token(const char *text)
{
    static const char *const marks[] = {"token", "secret", "password", "key",  "bearer",
                                        "AKIA",  "ghp_",   "sk_live_", "xoxb-"};
    for (size_t i = 0; strlen(text) > SHORTEST_TOKEN && i < G_N_ELEMENTS(marks); i++) {
        const char *word = strcasestr(text, marks[i]);
        if (!word)
            continue;
        word += strlen(marks[i]);
        word += strspn(word, ":= \"'");
        if (is_token(word, strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/")))
            return true;
    }
    return false;
}

/* A key in PEM, a token, a connection string, or a URL with a password in it. */
static bool holds_secret(const char *text)
{
    const char *scheme = strstr(text, "://");
    if (scheme) {
        size_t user = strcspn(scheme + 3, ":/@ "), both = strcspn(scheme + 3, "/@ %[<");
        if (scheme[3 + user] == ':' && scheme[3 + both] == '@' && both > user + 1)
            return true;
    }
    const char *pem = strstr(text, "PRIVATE KEY-----");
    return (pem && strlen(pem) > 64) || holds_token(text) ||
           (strchr(text, '=') &&
            (follows_with_value(text, "password=") || follows_with_value(text, "pwd=")));
}

static void report_literal(const pattern_scope *scope, uint32_t line, const char *text,
                           const char *name)
{
    for (guint i = 0; i < scope->unit->text_macros->len; i++) {
        const code_text_macro *macro = &g_array_index(scope->unit->text_macros, code_text_macro, i);
        line = g_str_equal(macro->text, text) ? macro->line : line;
    }
    if (pattern_is_first(scope, text))
        pattern_report(scope, line, CHECK_HARD_CODED_CREDENTIAL, CONFIDENCE_MEDIUM,
                       "the credential for `%s` is written in the source", name);
}

static bool looks_random(const char *text)
{
    return strlen(text) >= SHORTEST_KEY && strpbrk(text, "0123456789") && !strchr(text, ' ');
}

static void check_named(const pattern_scope *scope, const char *name, const code_node *literal)
{
    if (!name || !literal || literal->kind != NODE_STRING ||
        !could_be_secret(literal->string->text))
        return;
    if (name_is_credential(name) || ((name_is_key(name) || name_has_word(name, "token")) &&
                                     looks_random(literal->string->text)))
        report_literal(scope, literal->line, literal->string->text, name);
}

/* A list of bytes as long as a key, and not zeros or a filler. */
static bool is_key_material(const code_node *list)
{
    size_t count = 0, repeats = 0;
    CODE_EACH_CHILD (item, list) {
        if (item->kind != NODE_INTEGER || item->number > UINT8_MAX)
            return false;
        repeats +=
            item->next && item->next->kind == NODE_INTEGER && item->next->number == item->number;
        count++;
    }
    return count >= SHORTEST_KEY && count <= LONGEST_KEY && count % SHORTEST_KEY == 0 &&
           repeats * 2 < count;
}

static void check_initialiser(const pattern_scope *scope, const char *name, const code_type *type,
                              const code_node *initialiser, unsigned depth)
{
    type = code_program_resolve(scope->program, type);
    if (initialiser->kind != NODE_LIST || depth > DEEPEST_LIST) {
        check_named(scope, name, code_node_uncast(initialiser));
        return;
    }
    if (name && (name_is_credential(name) || name_is_key(name)) && is_key_material(initialiser))
        pattern_report(scope, initialiser->line, CHECK_HARD_CODED_CREDENTIAL, CONFIDENCE_MEDIUM,
                       "the key `%s` is written in the source", name);
    const code_variable *member = type->kind == TYPE_RECORD ? type->members : NULL;
    CODE_EACH_CHILD (item, initialiser) {
        if (item->kind == NODE_DESIGNATED)
            check_named(scope, item->name, item->first);
        else if (member)
            check_initialiser(scope, member->name, member->type, item, depth + 1);
        else if (type->kind == TYPE_ARRAY)
            check_initialiser(scope, name, type->target, item, depth + 1);
        member = member ? member->next : NULL;
    }
}

static void check_call(const pattern_scope *scope, const code_node *node, const char *callee)
{
    const function_rule *rule = rules_find(scope->rules, callee);
    const effect *secret = rule_effect(rule, EFFECT_SECRET);
    const code_node *first = node->first->next, *second = first ? first->next : NULL;
    const code_node *literal =
        secret ? pattern_literal(scope, code_node_child(node, (size_t)secret->operand[0])) : NULL;
    if (literal && literal->string->length)
        report_literal(scope, literal->line, literal->string->text, callee);
    if (second && rule_effect(rule, EFFECT_COMPARES) &&
        !pattern_literal(scope, first) != !pattern_literal(scope, second)) {
        const code_node *other = pattern_literal(scope, first) ? second : first;
        const char *name = pattern_name(other);
        if (name && name_is_credential(name))
            check_named(scope, name, pattern_literal(scope, other == first ? second : first));
    } else if (second && (rule_effect(rule, EFFECT_COPIES) || rule_effect(rule, EFFECT_MOVES))) {
        check_named(scope, pattern_name(first), second);
    }
    const code_function *function = code_program_function(scope->program, scope->unit, callee);
    const code_variable *parameter = function ? function->type->members : NULL;
    for (; parameter && first; parameter = parameter->next, first = first->next)
        check_named(scope, parameter->name, first);
}

/* A PIN. A GPIO pin's number is smaller, and its mask has one bit. */
static void check_number(const pattern_scope *scope, const char *name, const code_node *number)
{
    enum { LEAST_PIN = 1000 };
    if (name && number && number->kind == NODE_INTEGER && number->number >= LEAST_PIN &&
        g_ascii_isdigit(scope->unit->text[number->start + 1]) &&
        (number->number & (number->number - 1)) && name_is_credential(name))
        pattern_report(scope, number->line, CHECK_HARD_CODED_CREDENTIAL, CONFIDENCE_MEDIUM,
                       "the credential for `%s` is written in the source", name);
}

void pattern_credentials(const pattern_scope *scope, const code_node *node)
{
    if (node->kind == NODE_BINARY && (node->op == OP_EQUAL || node->op == OP_UNEQUAL))
        check_number(scope, pattern_name(node->first), node->first->next);
    else if (node->kind == NODE_DECLARE)
        check_number(scope, node->name, node->first);
    if (node->kind == NODE_DECLARE && node->first)
        check_initialiser(scope, node->name, node->variable->type, node->first, 0);
    else if (node->kind == NODE_ASSIGN && node->first->next->kind == NODE_STRING)
        check_named(scope, pattern_name(node->first), node->first->next);
    else if (code_node_callee(node))
        check_call(scope, node, code_node_callee(node));
    else if (node->kind == NODE_STRING && holds_secret(node->string->text))
        report_literal(scope, node->line, node->string->text, "a connection or key");
}

void pattern_global_credentials(const pattern_scope *scope)
{
    for (guint i = 0; i < scope->unit->text_macros->len; i++) {
        const code_text_macro *macro = &g_array_index(scope->unit->text_macros, code_text_macro, i);
        bool is_named = name_is_credential(macro->name) ||
                        (name_has_word(macro->name, "key token") && looks_random(macro->text) &&
                         !name_has_word(macro->name, "file path env name"));
        if ((is_named && could_be_secret(macro->text) && !strstr(macro->name, macro->text)) ||
            holds_secret(macro->text))
            report_literal(scope, macro->line, macro->text, macro->name);
    }
    for (guint i = 0; i < scope->unit->globals->len; i++) {
        const code_variable *global = scope->unit->globals->pdata[i];
        if (!global->initialiser)
            continue;
        check_initialiser(scope, global->name, global->type, global->initialiser, 0);
        pattern_credentials(scope, global->initialiser);
    }
}
