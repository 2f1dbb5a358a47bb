/* Tokens, and the command with which a device turns one into its identity. */
#include <sodium.h>
#include <unistd.h>

#include "common/sdk/member/file.h"
#include "common/sdk/mqtt/client.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/enrolment.h"

#define TOKEN_PREFIX "ferrule1."

enum { MAX_TOKEN_BYTES = 256 * 1024, BASE64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING };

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
