/* Weak cryptography, and functions that rules forbid. */
#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/pattern.h"

/* The broken algorithm or mode that a name speaks of; or NULL. */
static const char *weak_algorithm_in(const char *name)
{
    static const char *const algorithms[] = {"MD2", "MD4", "MD5", "SHA-1", "RC2", "RC4", "SHA1"};
    for (size_t i = 0; i < G_N_ELEMENTS(algorithms); i++) {
        const char *found = strcasestr(name, algorithms[i]);
        if (found && (found == name || !g_ascii_isalpha(found[-1]) || g_ascii_isupper(*found)))
            return algorithms[i];
    }
    return name_has_word(name, "des") ? "DES" : name_has_word(name, "ecb") ? "ECB" : NULL;
}

/* The steps of one algorithm are one finding in each file. */
static void report_algorithm(const pattern_scope *scope, uint32_t line, const char *name)
{
    const char *algorithm = weak_algorithm_in(name);
    g_autofree char *subject = g_strconcat("\n", algorithm ? algorithm : name, NULL);
    if (pattern_is_first(scope, subject))
        pattern_report(scope, line, CHECK_WEAK_CRYPTOGRAPHY, CONFIDENCE_HIGH, "`%s` is used", name);
}

static bool is_mixing(const code_node *node, void *context)
{
    (void)context;
    return (node->kind == NODE_BINARY || node->kind == NODE_ASSIGN) && node->op == OP_BIT_XOR;
}

void pattern_own_algorithms(pattern_scope *scope)
{
    for (guint i = 0; i < scope->unit->functions->len; i++) {
        scope->function = scope->unit->functions->pdata[i];
        if (weak_algorithm_in(scope->function->name) &&
            code_node_find(scope->function->body, is_mixing, NULL))
            report_algorithm(scope, scope->function->first_line, scope->function->name);
    }
}

static void check_reported_name(const pattern_scope *scope, const code_node *node)
{
    const function_rule *rule = node->variable ? NULL : rules_find(scope->rules, node->name);
    const effect *banned = rule_effect(rule, EFFECT_REPORT);
    if (banned && banned->word == CHECK_WEAK_CRYPTOGRAPHY)
        report_algorithm(scope, node->line, node->name);
    else if (banned)
        pattern_report(scope, node->line, banned->word, CONFIDENCE_HIGH, "`%s` is used",
                       node->name);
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
    return callee &&
           (g_str_equal(callee, "RSA_public_encrypt") || g_str_equal(callee, "EVP_PKEY_encrypt"));
}

/* PKCS #1 v1.5 is fine for signatures, and open to padding oracles for encryption. */
static void check_padding(const pattern_scope *scope, const code_node *node)
{
    if (names_old_padding(node, NULL) &&
        code_node_find(scope->function->body, calls_encryption, NULL))
        pattern_report(scope, node->line, CHECK_WEAK_CRYPTOGRAPHY, CONFIDENCE_MEDIUM,
                       "RSA encrypts with PKCS #1 v1.5 padding, not OAEP");
}

static void check_parameters(const pattern_scope *scope, const code_node *node, const char *callee)
{
    const effect *least = rules_call_effect(scope->rules, node, EFFECT_AT_LEAST);
    const code_node *argument = code_node_child(node, least ? (size_t)least->operand[0] : 2);
    int64_t number;
    if (least && argument && pattern_constant(scope, argument, &number) &&
        number < least->operand[1])
        pattern_report(scope, node->line, least->word, CONFIDENCE_HIGH,
                       "`%s` is given %" G_GINT64_FORMAT ", and needs at least %" G_GINT64_FORMAT,
                       callee, number, least->operand[1]);
    const effect *named = rules_call_effect(scope->rules, node, EFFECT_ALGORITHM);
    const code_node *name =
        named ? pattern_literal(scope, code_node_child(node, (size_t)named->operand[0])) : NULL;
    if (name && weak_algorithm_in(name->string->text))
        report_algorithm(scope, node->line, name->string->text);
    const code_node *salt = g_str_equal(callee, "crypt") ? pattern_literal(scope, argument) : NULL;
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
    if (node->kind != NODE_ASSIGN || node->first->kind == NODE_NAME ||
        node->first->kind == NODE_MEMBER ||
        function->last_line - function->first_line > SHORT_FUNCTION ||
        !name_has_word(function->name,
                       "encrypt encryption cipher crypt obfuscate scramble caesar vigenere") ||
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
