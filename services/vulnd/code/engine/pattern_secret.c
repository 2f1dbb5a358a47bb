/* Credentials in the source, and weak cryptography. A message never repeats a secret. */
#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/pattern.h"

enum { SHORTEST_SECRET = 3, SHORTEST_KEY = 8, LONGEST_KEY = 64, SHORTEST_TOKEN = 16, FURTHEST_ALIAS = 3 };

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
    return strcspn(found, "%?$<;&'\" \n\r:") >= SHORTEST_SECRET;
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
    static const char *const marks[] = {"token", "secret", "password", "key", "bearer",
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
           (strchr(text, '=') && (follows_with_value(text, "password=") || follows_with_value(text, "pwd=")));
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

/* The literal that an expression is, or that its variable starts as; or NULL. */
static const code_node *literal_behind(const pattern_scope *scope, const code_node *node)
{
    for (unsigned hops = 0; node && hops < FURTHEST_ALIAS; hops++) {
        node = code_node_uncast(node);
        if (node->kind != NODE_NAME)
            break;
        const code_variable *variable =
            node->variable ? node->variable : code_program_global(scope->program, scope->unit, node->name);
        node = variable && variable->unit == scope->unit ? variable->initialiser : NULL;
    }
    return node && node->kind == NODE_STRING ? node : NULL;
}

static bool looks_random(const char *text)
{
    return strlen(text) >= SHORTEST_KEY && strpbrk(text, "0123456789") && !strchr(text, ' ');
}

static void check_named(const pattern_scope *scope, const char *name, const code_node *literal)
{
    if (!name || !literal || literal->kind != NODE_STRING || !could_be_secret(literal->string->text))
        return;
    if (name_is_credential(name) ||
        ((name_is_key(name) || name_has_word(name, "token")) && looks_random(literal->string->text)))
        report_literal(scope, literal->line, literal->string->text, name);
}

/* A list of bytes as long as a key, and not zeros or a filler. */
static bool is_key_material(const code_node *list)
{
    size_t count = 0, repeats = 0;
    CODE_EACH_CHILD (item, list) {
        if (item->kind != NODE_INTEGER || item->number > UINT8_MAX)
            return false;
        repeats += item->next && item->next->kind == NODE_INTEGER && item->next->number == item->number;
        count++;
    }
    return count >= SHORTEST_KEY && count <= LONGEST_KEY && count % SHORTEST_KEY == 0 && repeats * 2 < count;
}

static void check_initialiser(const pattern_scope *scope, const char *name, const code_type *type,
                              const code_node *initialiser, unsigned depth)
{
    type = code_program_resolve(scope->program, type);
    if (initialiser->kind != NODE_LIST || depth > FURTHEST_ALIAS) {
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
        secret ? literal_behind(scope, code_node_child(node, (size_t)secret->operand[0])) : NULL;
    if (literal && literal->string->length)
        report_literal(scope, literal->line, literal->string->text, callee);
    if (second && rule_effect(rule, EFFECT_COMPARES) && !literal_behind(scope, first) != !literal_behind(scope, second)) {
        check_named(scope, pattern_name(first), literal_behind(scope, second));
        check_named(scope, pattern_name(second), literal_behind(scope, first));
    } else if (second && (rule_effect(rule, EFFECT_COPIES) || rule_effect(rule, EFFECT_MOVES))) {
        check_named(scope, pattern_name(first), second);
    }
    const code_function *function = code_program_function(scope->program, scope->unit, callee);
    const code_variable *parameter = function ? function->type->members : NULL;
    for (; parameter && first; parameter = parameter->next, first = first->next)
        check_named(scope, parameter->name, first);
}

void pattern_credentials(const pattern_scope *scope, const code_node *node)
{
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
        if ((is_named && could_be_secret(macro->text)) || holds_secret(macro->text))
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

/* The steps of one algorithm are one finding for each function. */
static void check_reported_name(const pattern_scope *scope, const code_node *node)
{
    const function_rule *rule = node->variable ? NULL : rules_find(scope->rules, node->name);
    const effect *banned = rule_effect(rule, EFFECT_REPORT);
    if (!banned)
        return;
    g_autofree char *subject = g_strdup_printf("\n%s %.3s", scope->function->name, node->name);
    if (banned->word != CHECK_WEAK_CRYPTOGRAPHY || pattern_is_first(scope, subject))
        pattern_report(scope, node->line, banned->word, CONFIDENCE_HIGH, "`%s` is used", node->name);
}

static bool names_old_padding(const code_node *node, void *context)
{
    (void)context;
    return node->kind == NODE_NAME && g_str_equal(node->name, "RSA_PKCS1_PADDING");
}

static bool calls_encryption(const code_node *node, void *context)
{
    (void)context;
    const char *callee = code_node_callee(node);
    return callee && (g_str_equal(callee, "RSA_public_encrypt") || g_str_equal(callee, "EVP_PKEY_encrypt"));
}

/* PKCS #1 v1.5 is fine for signatures, and open to padding oracles for encryption. */
static void check_padding(const pattern_scope *scope, const code_node *node)
{
    if (names_old_padding(node, NULL) && code_node_find(scope->function->body, calls_encryption, NULL))
        pattern_report(scope, node->line, CHECK_WEAK_CRYPTOGRAPHY, CONFIDENCE_MEDIUM,
                       "RSA encrypts with PKCS #1 v1.5 padding, not OAEP");
}

static void check_parameters(const pattern_scope *scope, const code_node *node, const char *callee)
{
    const effect *least = rules_call_effect(scope->rules, node, EFFECT_AT_LEAST);
    const code_node *argument = code_node_child(node, least ? (size_t)least->operand[0] : 2);
    int64_t number;
    if (least && argument && pattern_constant(scope, argument, &number) && number < least->operand[1])
        pattern_report(scope, node->line, least->word, CONFIDENCE_HIGH,
                       "`%s` is given %" G_GINT64_FORMAT ", and needs at least %" G_GINT64_FORMAT,
                       callee, number, least->operand[1]);
    const code_node *salt = g_str_equal(callee, "crypt") ? literal_behind(scope, argument) : NULL;
    if (salt && (salt->string->text[0] != '$' || salt->string->text[1] == '1'))
        pattern_report(scope, node->line, CHECK_WEAK_CRYPTOGRAPHY, CONFIDENCE_HIGH,
                       "this salt makes `crypt` use DES or MD5");
}

static bool mixes_in_key(const code_node *node, void *context)
{
    (void)context;
    const char *name = node->kind == NODE_NAME || node->kind == NODE_MEMBER ? node->name : NULL;
    return name && name_has_word(name, "key secret shift");
}

static bool is_scrambling(const code_node *node, void *context)
{
    (void)context;
    if (node->kind != NODE_BINARY && node->kind != NODE_ASSIGN)
        return false;
    const code_node *left = code_node_uncast(node->first);
    return (node->op == OP_BIT_XOR || node->op == OP_ADD) &&
           (left->kind == NODE_INDEX || left->kind == NODE_UNARY || node->op == OP_BIT_XOR ||
            code_node_find(node, mixes_in_key, NULL));
}

static bool calls_out(const code_node *node, void *context)
{
    const pattern_scope *scope = context;
    return node->kind == NODE_CALL && !rules_call_effect(scope->rules, node, EFFECT_PURE);
}

/* A short function that claims to encrypt, and only adds or XORs something to each byte. */
static void check_home_made(const pattern_scope *scope, const code_node *node)
{
    enum { SHORT_FUNCTION = 40 };
    const code_function *function = scope->function;
    if (node->kind != NODE_ASSIGN || node->first->kind == NODE_NAME || node->first->kind == NODE_MEMBER ||
        function->last_line - function->first_line > SHORT_FUNCTION ||
        !name_has_word(function->name, "encrypt encryption cipher crypt obfuscate scramble") ||
        !code_node_find(node, is_scrambling, NULL) ||
        code_node_find(function->body, calls_out, (void *)scope))
        return;
    if (pattern_is_first(scope, "\nhome-made cipher"))
        pattern_report(scope, node->line, CHECK_WEAK_CRYPTOGRAPHY, CONFIDENCE_MEDIUM,
                       "`%s` is a home-made cipher", function->name);
}

static bool is_random(const code_node *node, void *context)
{
    const pattern_scope *scope = context;
    return rules_call_effect(scope->rules, node, EFFECT_RANDOM);
}

static void check_random_secret(const pattern_scope *scope, const code_node *node)
{
    const char *name = node->kind == NODE_DECLARE  ? node->name
                       : node->kind == NODE_ASSIGN ? pattern_name(node->first)
                                                   : NULL;
    if (name && code_node_find(node, is_random, (void *)scope) &&
        (name_is_credential(name) || name_has_word(name, "key iv nonce salt token otp")))
        pattern_report(scope, node->line, CHECK_WEAK_RANDOM, CONFIDENCE_MEDIUM,
                       "`%s` comes from a generator that can be predicted", name);
}

void pattern_cryptography(const pattern_scope *scope, const code_node *node)
{
    if (node->kind == NODE_NAME)
        check_reported_name(scope, node);
    else if (code_node_callee(node))
        check_parameters(scope, node, code_node_callee(node));
    check_padding(scope, node);
    check_home_made(scope, node);
    check_random_secret(scope, node);
}
