#include "services/keyd/cli/enrolment.h"

#include <sodium.h>
#include <unistd.h>

#include "common/sdk/member/file.h"
#include "common/sdk/mqtt/client.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/orders.h"

#define TOKEN_PREFIX "ferrule1."

enum { MAX_TOKEN_BYTES = 256 * 1024, BASE64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING };

void enrolment_free(void *taken)
{
    enrolment *member = taken;
    identity_clear(&member->who);
    g_free(member->path);
    g_free(member);
}

bool enrolment_check_new_path(const char *path, ferrule_error *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (access(path, F_OK) == 0)
        return error_set(
            error, FERRULE_INVALID,
            "%s exists, and may be someone's only key; name another file, or remove it", path);
    return access(folder, W_OK) == 0 || file_fail(error, "write in", folder);
}

bool enrolment_describe_broker(const admin_broker_config *broker, identity *who,
                               ferrule_error *error)
{
    g_autoptr(secret_bytes) pem =
        broker->ca_file ? file_read(broker->ca_file, MAX_TOKEN_BYTES / 2, error) : NULL;
    who->broker = (identity_broker){
        g_strdup(broker->url), g_strdup(broker->username), g_strdup(broker->password),
        pem ? g_utf8_make_valid((char *)pem->data, pem->len) : NULL, g_strdup(broker->coap)};
    return pem || !broker->ca_file;
}

enrolment *enrolment_prepare(const admin_session *session, const enrolment_wish *wish,
                             pb_admin_command *order, ferrule_error *error)
{
    const deployment_keys *deployment = &session->credential.deployment;
    g_autoptr(enrolment) member = g_new0(enrolment, 1);
    identity *who = &member->who;
    if ((wish->path && !enrolment_check_new_path(wish->path, error)) ||
        !enrolment_describe_broker(wish->broker ? wish->broker : &session->config.broker, who,
                                   error))
        return NULL;
    member->path = g_strdup(wish->path);
    who->kind = (identity_kind)(wish->kind - MEMBER_KIND(KEY_PAIR));
    g_strlcpy(who->name, wish->name, sizeof who->name);
    memcpy(who->deployment, deployment->id, sizeof who->deployment);
    memcpy(who->keyd, deployment->agreement, sizeof who->keyd);
    if (who->kind != IDENTITY_CERTIFICATE)
        crypto_random(who->secret, sizeof who->secret);

    join_member_keys keys;
    uint8_t sealed[sizeof keys + crypto_box_SEALBYTES];
    bool made = identity_public_keys(who->kind, who->secret, &keys) &&
                crypto_box_seal(sealed, (uint8_t *)&keys, sizeof keys, deployment->agreement) == 0;
    crypto_wipe(&keys, sizeof keys);
    if (!made) {
        error_format(error, FERRULE_SYSTEM, "cannot make keys for %.64s", wish->name);
        return NULL;
    }
    pb_add_member *change = admin_add_change(order, CHANGE(ADD_MEMBER))->add_member =
        pb_add_member_new();
    message_set_text(&change->name, wish->name);
    message_set_bytes(&change->sealed_keys, (bytes){sealed, sizeof sealed});
    change->kind = wish->kind;
    change->token_seconds = wish->token_seconds;
    change->monitor = wish->monitor;
    return g_steal_pointer(&member);
}

bool enrolment_deliver(admin_session *session, enrolment **members, size_t count,
                       const pb_admin_result *result, ferrule_error *error)
{
    if (result->n_added_members != count)
        return error_set(error, FERRULE_SYSTEM, "keyd added %zu members of %zu",
                         result->n_added_members, count);
    size_t saved = 0;
    for (; saved < count; saved++) {
        members[saved]->who.number = result->added_members[saved];
        if (members[saved]->path &&
            !identity_save(members[saved]->path, &members[saved]->who, error))
            break;
    }
    if (saved == count)
        return true;
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    for (size_t i = saved; i < count; i++)
        orders_add_named(order, CHANGE(REVOKE_MEMBER), members[i]->who.name);
    g_autoptr(pb_admin_result) undone = admin_send(session, order, NULL, &(ferrule_error){0});
    return error_set(error, error->status, "%s; %s%s %s", error->message, members[saved]->who.name,
                     count - saved > 1 ? " and those after it" : "",
                     undone ? "had no file and so will not be enrolled"
                            : "must be revoked before being added again");
}

enrolment *enrolment_add(admin_session *session, const enrolment_wish *wish, ferrule_error *error)
{
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    g_autoptr(enrolment) member = enrolment_prepare(session, wish, order, error);
    g_autoptr(pb_admin_result) result = member ? admin_send(session, order, NULL, error) : NULL;
    return result && enrolment_deliver(session, &member, 1, result, error)
               ? g_steal_pointer(&member)
               : NULL;
}

char *enrolment_token(const identity *who)
{
    g_autoptr(json_t) document = identity_to_json(who);
    g_autofree char *text = json_dumps(document, JSON_COMPACT);
    size_t size = sodium_base64_encoded_len(strlen(text), BASE64);
    g_autofree char *encoded = g_malloc(size);
    return g_strconcat(TOKEN_PREFIX,
                       sodium_bin2base64(encoded, size, (uint8_t *)text, strlen(text), BASE64),
                       NULL);
}

/* The operand is a token, or a file that holds one or an identity that is not yet enrolled. */
static bool read_invitation(const char *operand, identity *who, ferrule_error *error)
{
    bool is_token = g_str_has_prefix(operand, TOKEN_PREFIX);
    g_autoptr(secret_bytes) text =
        is_token
            ? buffer_copy(bytes_of_text(operand))
            : file_read(strcmp(operand, "-") == 0 ? "/dev/stdin" : operand, MAX_TOKEN_BYTES, error);
    size_t prefix = strlen(TOKEN_PREFIX), size;
    if (!text)
        return false;
    bytes token = bytes_unmarked(bytes_of_array(text));
    if (token.size < prefix || memcmp(token.data, TOKEN_PREFIX, prefix) != 0)
        return identity_parse(token, operand, who, error);
    g_autoptr(secret_bytes) decoded = secret_bytes_new(token.size);
    if (sodium_base642bin(decoded->data, decoded->len, (const char *)token.data + prefix,
                          token.size - prefix, " \r\n", &size, NULL, BASE64) != 0 ||
        !identity_parse((bytes){decoded->data, size}, "the token", who, NULL))
        return error_set(error, FERRULE_INVALID,
                         "the token is cut short or mistyped; copy it again");
    return true;
}

typedef struct {
    char *out, *certificate, *key, *broker;
} enrol_options;

static bool enrol(command_line *line, void *context, ferrule_error *error)
{
    const enrol_options *given = context;
    g_auto(identity) who = {0};
    if (!given->out)
        return error_set(error, FERRULE_INVALID, "say where the identity goes, with --out FILE");
    if (!enrolment_check_new_path(given->out, error) ||
        !read_invitation(line->operands[0], &who, error))
        return false;
    if (who.kind != (given->certificate && given->key ? IDENTITY_CERTIFICATE : IDENTITY_TOKEN))
        return error_set(
            error, FERRULE_INVALID, "%s %s", who.name,
            who.kind == IDENTITY_CERTIFICATE ? "enrols by certificate; give --cert and --key"
            : who.kind == IDENTITY_TOKEN ? "enrols by its token alone; leave out --cert and --key"
                                         : "is enrolled already; use that file as it is");
    if (who.kind == IDENTITY_CERTIFICATE) {
        who.certificate_file = g_canonicalize_filename(given->certificate, NULL);
        who.key_file = g_canonicalize_filename(given->key, NULL);
    }
    if (given->broker) {
        g_free(who.broker.url);
        who.broker.url = g_strdup(given->broker);
    }
    if (!identity_save(given->out, &who, error))
        return false;
    g_autoptr(ferrule_client) client = ferrule_connect(given->out, NULL, error);
    if (client) {
        command_report(line,
                       json_pack("{ss sI}", "name", who.name, "number", (json_int_t)who.number),
                       "%s is enrolled; its key is in %s", who.name, given->out);
        return true;
    }
    /* keyd may have taken the new key before its answer was lost, so then the file must stay. */
    if (error->status == FERRULE_UNREACHABLE)
        return error_set(error, error->status,
                         "%s. Keep %s: it completes its enrolment when it is next used",
                         error->message, given->out);
    unlink(given->out);
    return false;
}

int enrol_command(int argc, char **argv)
{
    enrol_options given = {0};
    const GOptionEntry options[] = {
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &given.out, "Where the identity goes", "FILE"},
        {"cert", 0, 0, G_OPTION_ARG_FILENAME, &given.certificate,
         "The device's X.509 certificate, then any intermediates", "FILE"},
        {"key", 0, 0, G_OPTION_ARG_FILENAME, &given.key, "That certificate's private key", "FILE"},
        {"broker", 0, 0, G_OPTION_ARG_STRING, &given.broker,
         "The broker's address as this device sees it", "URL"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule enrol", "TOKEN",
        "Run on the device: makes its key, which never leaves it, and registers the public half.\n"
        "TOKEN is from `ferrule member add --token` or `--certificate`; a file, or -, may hold it.",
        "ferrule enrol ferrule1.eyJmb3... --out sensor.identity", options};
    return command_run(&syntax, argc, argv, enrol, &given);
}
