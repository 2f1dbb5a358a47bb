#include "common/runtime/admin.h"

#include "common/sdk/member/clock.h"

#define CREDENTIAL_FORMAT "ferrule-administrator/1"

enum {
    ANSWER_MS = 4000,
    ANSWER_MS_PER_1000_CHANGES = 1000,
    PATIENCE_MS = 12 * 1000,
    ELECTION_MS = 20 * 1000,
    ABSENCE_MS = 3000,
    RETRY_MS = 100
};

static const config_field broker_fields[] = {
    CONFIG_FIELD(admin_broker_config, url, CONFIG_TEXT, .required = true),
    CONFIG_FIELD(admin_broker_config, username, CONFIG_TEXT, ),
    CONFIG_FIELD(admin_broker_config, password, CONFIG_TEXT, ),
    CONFIG_FIELD(admin_broker_config, ca_file, CONFIG_PATH, ),
    CONFIG_FIELD(admin_broker_config, coap, CONFIG_TEXT, ),
    {0},
};

static const config_field fields[] = {
    CONFIG_FIELD(admin_config, bus, CONFIG_SECTION, .fields = bus_config_fields),
    CONFIG_FIELD(admin_config, broker, CONFIG_SECTION, .fields = broker_fields),
    CONFIG_FIELD(admin_config, administrator, CONFIG_PATH, .required = true),
    {0},
};

void admin_credential_draw_key(admin_credential *credential)
{
    uint8_t seed[CRYPTO_SECRET_SIZE];
    crypto_random(seed, sizeof seed);
    crypto_signer_from_seed(&credential->signer, seed);
    crypto_wipe(seed, sizeof seed);
}

bool admin_credential_load(const char *path, admin_credential *credential, ferrule_error *error)
{
    g_autoptr(json_t) file = json_document_load(path, CREDENTIAL_FORMAT, error);
    deployment_keys *keys = &credential->deployment;
    uint8_t seed[CRYPTO_SECRET_SIZE];
    if (!file)
        return false;
    if (!json_hex_value(json_object_get(file, "deployment"), keys->id, sizeof keys->id) ||
        !json_hex_value(json_object_get(file, "keyd"), keys->agreement, sizeof keys->agreement) ||
        !json_hex_value(json_object_get(file, "anchor"), keys->anchor, sizeof keys->anchor) ||
        !json_hex_value(json_object_get(file, "secret"), seed, sizeof seed))
        return error_set(error, FERRULE_INVALID, "%s is damaged; restore it from a backup", path);
    crypto_signer_from_seed(&credential->signer, seed);
    crypto_wipe(seed, sizeof seed);
    return true;
}

bool admin_credential_save(const char *path, const char *name, const admin_credential *credential,
                           ferrule_error *error)
{
    const deployment_keys *keys = &credential->deployment;
    g_autoptr(json_t) file =
        json_pack("{ss ss so so so so}", "format", CREDENTIAL_FORMAT, "name", name, "deployment",
                  json_hex(keys->id, sizeof keys->id), "keyd",
                  json_hex(keys->agreement, sizeof keys->agreement), "anchor",
                  json_hex(keys->anchor, sizeof keys->anchor), "secret",
                  json_hex(credential->signer.seed, sizeof credential->signer.seed));
    return json_document_save(path, file, error);
}

admin_session *admin_open_offline(const char *directory, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(directory, ADMIN_CONFIG_FILE, NULL);
    g_autoptr(admin_session) session = g_new0(admin_session, 1);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        error_format(error, FERRULE_UNREACHABLE,
                     "there is no deployment in %s; start one with `ferrule up`, or name another "
                     "with --dir",
                     directory);
    else if (crypto_ensure(error) &&
             config_load((config_source){path, "FERRULE", fields}, &session->config, error) &&
             admin_credential_load(session->config.administrator, &session->credential, error))
        return g_steal_pointer(&session);
    return NULL;
}

admin_session *admin_open(const char *directory, ferrule_error *error)
{
    g_autoptr(admin_session) session = admin_open_offline(directory, error);
    return session && (session->link = bus_connect(&session->config.bus, BUS_NOW, error))
               ? g_steal_pointer(&session)
               : NULL;
}

void admin_close(admin_session *session)
{
    if (!session)
        return;
    bus_free(session->link);
    config_clear(fields, &session->config);
    crypto_wipe(session, sizeof *session);
    g_free(session);
}

typedef struct {
    admin_action act;
    void *context;
} admin_job;

static bool open_and_act(command_line *line, void *context, ferrule_error *error)
{
    const admin_job *job = context;
    g_autoptr(admin_session) session = admin_open(line->directory, error);
    return session && job->act(session, line, job->context, error);
}

int admin_run(const command_syntax *syntax, int argc, char **argv, admin_action act, void *context)
{
    return command_run(syntax, argc, argv, open_and_act, &(admin_job){act, context});
}

pb_change *admin_add_change(pb_admin_command *order, Ferrule__V1__Change__KindCase kind)
{
    pb_change *change = pb_change_new();
    change->kind_case = kind;
    MESSAGE_APPEND(order, changes, change);
    return change;
}

static pb_admin_result *ask_once(admin_session *session, const pb_admin_command *order,
                                 bytes request, ferrule_error *error)
{
    const deployment_keys *keys = &session->credential.deployment;
    int64_t timeout_ms = ANSWER_MS + (int64_t)order->n_changes * ANSWER_MS_PER_1000_CHANGES / 1000;
    g_autoptr(natsMsg) reply =
        bus_request(session->link, SUBJECT_ADMIN, request, timeout_ms, error);
    if (!reply) {
        if (error->status == FERRULE_UNREACHABLE)
            error_format(error, error->status, "keyd is not answering (%s); run: ferrule status",
                         error->message);
        return NULL;
    }
    g_autoptr(pb_signed) envelope = pb_signed_unpack(bus_data(reply));
    g_autoptr(pb_admin_result) result =
        message_verify(envelope, &ferrule__v1__admin_result__descriptor, keys->id, keys->anchor);
    if (result && field_equals(result->nonce, bytes_of_field(order->nonce)))
        return g_steal_pointer(&result);
    error_format(error, FERRULE_DENIED, "the answer was not from the keyd that %s belongs to",
                 session->config.administrator);
    return NULL;
}

pb_admin_result *admin_send(admin_session *session, pb_admin_command *order,
                            uint32_t *failed_change, ferrule_error *error)
{
    uint8_t nonce[16];
    crypto_random(nonce, sizeof nonce);
    message_set_bytes(&order->nonce, (bytes){nonce, sizeof nonce});
    order->time_ms = clock_wall_ms();
    g_autoptr(pb_signed) envelope =
        message_sign(order, session->credential.deployment.id, &session->credential.signer);
    g_autoptr(GByteArray) request = message_pack(envelope);

    /* Wait out a cluster's election, or a keyd that is there but busy; otherwise only a restart. */
    int64_t patience_ms = session->config.bus.url[1] ? ELECTION_MS : ABSENCE_MS;
    for (int64_t began_ms = clock_steady_ms();; g_usleep(RETRY_MS * 1000)) {
        int64_t asked_ms = clock_steady_ms();
        g_autoptr(pb_admin_result) result =
            ask_once(session, order, bytes_of_array(request), error);
        if (result && result->status == FERRULE_OK)
            return g_steal_pointer(&result);
        if (result)
            error_format(error, result->status, "%s", result->message);
        if (result && failed_change)
            *failed_change = result->failed_change;
        if (result || clock_steady_ms() - asked_ms >= ANSWER_MS)
            patience_ms = MAX(patience_ms, PATIENCE_MS);
        if (error->status != FERRULE_UNREACHABLE || clock_steady_ms() - began_ms > patience_ms)
            return NULL;
    }
}

pb_signed *admin_get_permit(admin_session *session, const pb_permit *order, ferrule_error *error)
{
    g_autoptr(pb_admin_command) request = pb_admin_command_new();
    admin_add_change(request, CHANGE(PERMIT))->permit = message_copy(order);
    g_autoptr(pb_admin_result) result = admin_send(session, request, NULL, error);
    if (result && result->n_permits == 1)
        return message_copy(result->permits[0]);
    if (result)
        error_format(error, FERRULE_UNREACHABLE, "keyd's answer was lost; run the command again");
    return NULL;
}
