#include "services/keyd/cli/enrolment.h"

#include <sodium.h>
#include <unistd.h>

#include "common/sdk/member/file.h"

enum { MAX_CA_BYTES = 128 * 1024 }; /* so that a token can carry it */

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
        broker->ca_file ? file_read(broker->ca_file, MAX_CA_BYTES, error) : NULL;
    who->broker = (identity_broker){
        g_strdup(broker->url), g_strdup(broker->username), g_strdup(broker->password),
        pem ? g_utf8_make_valid((char *)pem->data, pem->len) : NULL, g_strdup(broker->coap)};
    return pem || !broker->ca_file;
}

enrolment *enrolment_draft(const admin_session *session, const enrolment_wish *wish,
                           pb_admin_command *order, ferrule_error *error)
{
    const deployment_keys *deployment = &session->credential.deployment;
    g_autoptr(enrolment) member = g_new0(enrolment, 1);
    identity *who = &member->who;
    if (!enrolment_describe_broker(wish->broker ? wish->broker : &session->config.broker, who,
                                   error))
        return NULL;
    member->path = g_strdup(wish->path);
    who->kind = (identity_kind)(wish->kind - MEMBER_KIND(KEY_PAIR));
    g_strlcpy(who->name, wish->name, sizeof who->name);
    memcpy(who->deployment, deployment->id, sizeof who->deployment);
    memcpy(who->keyd, deployment->agreement, sizeof who->keyd);
    if (who->kind != IDENTITY_CERTIFICATE)
        crypto_random(who->secret, sizeof who->secret);

    pb_add_member *change = member->change =
        admin_add_change(order, CHANGE(ADD_MEMBER))->add_member = pb_add_member_new();
    message_set_text(&change->name, wish->name);
    change->kind = wish->kind;
    change->token_seconds = wish->token_seconds;
    change->monitor = wish->monitor;
    return g_steal_pointer(&member);
}

bool enrolment_seal(const enrolment *member, ferrule_error *error)
{
    const identity *who = &member->who;
    join_member_keys keys;
    uint8_t sealed[sizeof keys + crypto_box_SEALBYTES];
    bool made = identity_public_keys(who->kind, who->secret, &keys) &&
                crypto_box_seal(sealed, (uint8_t *)&keys, sizeof keys, who->keyd) == 0;
    crypto_wipe(&keys, sizeof keys);
    if (made)
        message_set_bytes(&member->change->sealed_keys, (bytes){sealed, sizeof sealed});
    return made || error_set(error, FERRULE_SYSTEM, "cannot make keys for %s", who->name);
}

enrolment *enrolment_prepare(const admin_session *session, const enrolment_wish *wish,
                             pb_admin_command *order, ferrule_error *error)
{
    g_autoptr(enrolment) member = enrolment_draft(session, wish, order, error);
    return member && enrolment_seal(member, error) ? g_steal_pointer(&member) : NULL;
}
