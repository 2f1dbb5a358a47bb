/* Enrolment and rotation are one procedure: make a secret, save it in the identity file as the next
 * one, tell keyd its public half on the authority of the old secret or a certificate, and promote
 * it. keyd confirms the same change any number of times, so a crash at any step loses nothing. */
#include "common/sdk/member/certificate.h"
#include "common/sdk/member/member.h"

bool renewal_load_keys(ferrule_member *member, ferrule_error *error)
{
    const identity *who = &member->who;
    /* An applicant has nothing older to be answered under than the key it is offering. */
    bool applying = who->kind == IDENTITY_CERTIFICATE;
    if (identity_private_keys(who, applying ? IDENTITY_KEY_PAIR : who->kind,
                              applying ? who->next_secret : who->secret, &member->exchange.pair,
                              &member->signer))
        return true;
    return error_set(error, FERRULE_INVALID, "%s is damaged: keyd's public key is unusable",
                     member->identity_path);
}

/* Takes `newer`. */
static bool adopt(ferrule_member *member, identity *newer, ferrule_error *error)
{
    identity_clear(&member->who);
    member->who = *newer;
    *newer = (identity){0};
    member->cache_is_stale = true;
    return renewal_load_keys(member, error);
}

static bool reload(const ferrule_member *member, identity *saved, ferrule_error *error)
{
    if (!identity_load(member->identity_path, saved, error))
        return false;
    if (saved->number == member->who.number &&
        memcmp(saved->deployment, member->who.deployment, sizeof saved->deployment) == 0)
        return true;
    return error_set(error, FERRULE_INVALID, "%s now holds another member; restart to use it",
                     member->identity_path);
}

static bool has_same_secret(const identity *one, const identity *other)
{
    return memcmp(one->secret, other->secret, sizeof one->secret) == 0;
}

/* Processes that share the file take turns, and follow the one that came first. */
bool renewal_begin(ferrule_member *member, ferrule_error *error)
{
    g_auto(file_descriptor) lock = file_lock_parent(member->identity_path, error);
    g_auto(identity) saved = {0};
    if (lock < 0 || !reload(member, &saved, error))
        return false;
    if (!saved.has_next_secret && has_same_secret(&saved, &member->who)) {
        saved.has_next_secret = true;
        crypto_random(saved.next_secret, sizeof saved.next_secret);
        if (!identity_save(member->identity_path, &saved, error))
            return false;
    }
    return adopt(member, &saved, error);
}

bool renewal_write_request(ferrule_member *member, bytes_writer *out, ferrule_error *error)
{
    const identity *who = &member->who;
    join_request *request = &member->exchange.request;
    if (!identity_public_keys(identity_next_kind(who), who->next_secret, &request->new_keys))
        return false;
    if (who->kind != IDENTITY_CERTIFICATE)
        return join_request_seal(request, &member->exchange.pair, out);

    join_application application = {
        .member = who->number, .time_ms = member_time(member), .new_keys = request->new_keys};
    memcpy(application.nonce, request->nonce, sizeof application.nonce);
    return certificate_write_application(who, &application, out, error);
}

bool renewal_finish(ferrule_member *member, ferrule_error *error)
{
    g_auto(file_descriptor) lock = file_lock_parent(member->identity_path, error);
    g_auto(identity) saved = {0};
    if (lock < 0 || !reload(member, &saved, error))
        return false;
    if (has_same_secret(&saved, &member->who)) {
        memcpy(saved.secret, member->who.next_secret, sizeof saved.secret);
        saved.kind = identity_next_kind(&saved);
        saved.has_next_secret = false;
        g_clear_pointer(&saved.certificate_file, g_free);
        g_clear_pointer(&saved.key_file, g_free);
        if (!identity_save(member->identity_path, &saved, error))
            return false;
    }
    return adopt(member, &saved, error);
}

bool renewal_adopt_newer(ferrule_member *member)
{
    g_auto(identity) saved = {0};
    return reload(member, &saved, NULL) &&
           (!has_same_secret(&saved, &member->who) ||
            (saved.has_next_secret && !member->who.has_next_secret)) &&
           adopt(member, &saved, NULL);
}
