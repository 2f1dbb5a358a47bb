#include "common/sdk/member/identity.h"

#include "common/sdk/core/topic.h"

#define FORMAT "ferrule-identity/1"

static const char *const kind_names[] = {"key-pair", "shared-secret", "token", "certificate",
                                         "send-only"};

void identity_clear(identity *who)
{
    char *texts[] = {who->broker.url,       who->broker.username, who->broker.password,
                     who->broker.ca_pem,    who->key_file,        who->topics,
                     who->certificate_file, who->broker.coap};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    crypto_wipe(who, sizeof *who);
}

bool identity_name_is_valid(const char *name)
{
    size_t size = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");
    return size > 0 && size <= GRANT_MAX_NAME && !name[size] && !strchr("-.", name[0]);
}

static char *copy_text(const json_t *object, const char *key)
{
    return g_strdup(json_string_value(json_object_get(object, key)));
}

/* A password typed as a number, say, must not pass for none. */
static bool holds_only_text(const json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        if (!json_is_string(value) && !json_is_null(value))
            return false;
    }
    return true;
}

static bool read_kind(const json_t *value, identity_kind *kind)
{
    for (*kind = 0; *kind < G_N_ELEMENTS(kind_names); (*kind)++)
        if (g_strcmp0(json_string_value(value), kind_names[*kind]) == 0)
            return true;
    return false;
}

/* Returns the key that is missing or wrong, or NULL. */
static const char *read_fields(const json_t *document, identity *who)
{
    const json_t *broker = json_object_get(document, "broker");
    who->broker = (identity_broker){copy_text(broker, "url"), copy_text(broker, "username"),
                                    copy_text(broker, "password"), copy_text(broker, "ca"),
                                    copy_text(broker, "coap")};
    who->certificate_file = copy_text(document, "certificate_file");
    who->key_file = copy_text(document, "key_file");
    who->topics = copy_text(document, "topics");

    const char *name = json_string_value(json_object_get(document, "name"));
    json_int_t number = json_integer_value(json_object_get(document, "member"));
    const json_t *next_secret = json_object_get(document, "next_secret");
    if (!name || !identity_name_is_valid(name))
        return "name";
    g_strlcpy(who->name, name, sizeof who->name);
    if (number < 1 || number > UINT32_MAX)
        return "member";
    who->number = (uint32_t)number;
    if (!read_kind(json_object_get(document, "kind"), &who->kind))
        return "kind";
    if (!json_hex_value(json_object_get(document, "deployment"), who->deployment,
                        sizeof who->deployment))
        return "deployment";
    if (!json_hex_value(json_object_get(document, "keyd"), who->keyd, sizeof who->keyd))
        return "keyd";
    if (!json_hex_value(json_object_get(document, "secret"), who->secret, sizeof who->secret))
        return "secret";
    who->has_next_secret = next_secret != NULL;
    if (next_secret && !json_hex_value(next_secret, who->next_secret, sizeof who->next_secret))
        return "next_secret";
    if (who->kind == IDENTITY_SEND_ONLY && !(who->topics && topic_filter_is_valid(who->topics)))
        return "topics";
    return holds_only_text(broker) ? NULL : "broker";
}

/* Takes the document, which may be NULL. */
static bool read_document(json_t *taken, const char *origin, identity *who, ferrule_error *error)
{
    g_autoptr(json_t) document = taken;
    *who = (identity){0};
    if (!document)
        return false;
    const char *wrong = read_fields(document, who);
    return !wrong || error_set(error, FERRULE_INVALID,
                               "%s is damaged: \"%s\" is missing or wrong; enrol the member again",
                               origin, wrong);
}

bool identity_load(const char *path, identity *who, ferrule_error *error)
{
    return read_document(json_document_load(path, FORMAT, error), path, who, error);
}

bool identity_parse(bytes text, const char *origin, identity *who, ferrule_error *error)
{
    return read_document(json_document_parse(text, origin, FORMAT, error), origin, who, error);
}

json_t *identity_to_json(const identity *who)
{
    json_t *next_secret =
        who->has_next_secret ? json_hex(who->next_secret, sizeof who->next_secret) : NULL;
    return json_pack(
        "{ss ss sI ss so so so so* ss* ss* ss* s{ss* ss* ss* ss* ss*}}", "format", FORMAT, "name",
        who->name, "member", (json_int_t)who->number, "kind", kind_names[who->kind], "deployment",
        json_hex(who->deployment, sizeof who->deployment), "keyd",
        json_hex(who->keyd, sizeof who->keyd), "secret", json_hex(who->secret, sizeof who->secret),
        "next_secret", next_secret, "certificate_file", who->certificate_file, "key_file",
        who->key_file, "topics", who->topics, "broker", "url", who->broker.url, "username",
        who->broker.username, "password", who->broker.password, "ca", who->broker.ca_pem, "coap",
        who->broker.coap);
}

bool identity_save(const char *path, const identity *who, ferrule_error *error)
{
    g_autoptr(json_t) document = identity_to_json(who);
    return json_document_save(path, document, error);
}

bool identity_public_keys(identity_kind kind, const uint8_t secret[CRYPTO_SECRET_SIZE],
                          join_member_keys *keys)
{
    return join_member_keys_make(kind == IDENTITY_KEY_PAIR, secret, keys);
}

bool identity_private_keys(const identity *who, identity_kind kind,
                           const uint8_t secret[CRYPTO_SECRET_SIZE], join_pair_key *pair,
                           crypto_signer *signer)
{
    if (kind != IDENTITY_KEY_PAIR)
        return join_pair_key_derive(who->deployment, who->number, secret, pair);
    return join_pair_key_agree(who->deployment, who->number, secret, who->keyd, signer, pair);
}

identity_kind identity_next_kind(const identity *who)
{
    return who->kind == IDENTITY_SHARED_SECRET ? IDENTITY_SHARED_SECRET : IDENTITY_KEY_PAIR;
}
