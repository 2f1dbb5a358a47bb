#include "services/keyd/cli/intake.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/sdk/member/file.h"

#define FORMAT "ferrule-pending/1"

enum { MAX_PENDING_BYTES = 64 << 20 };

/* Whoever could plant the file would know the new members' keys. */
static json_t *read_pending(const char *path, ferrule_error *error)
{
    struct stat facts;
    if (!path || lstat(path, &facts) != 0)
        return json_object();
    if (facts.st_uid != geteuid()) {
        error_format(error, FERRULE_INVALID, "%s belongs to another user; remove it", path);
        return NULL;
    }
    g_autoptr(secret_bytes) text = file_read(path, MAX_PENDING_BYTES, error);
    g_autoptr(json_t) document =
        text ? json_document_parse(bytes_of_array(text), path, FORMAT, error) : NULL;
    json_t *secrets = json_object_get(document, "secrets");
    if (json_is_object(secrets))
        return json_incref(secrets);
    if (document)
        error_format(error, FERRULE_INVALID, "%s is damaged; remove it", path);
    return NULL;
}

intake *intake_new(admin_session *session, const char *pending_path, ferrule_error *error)
{
    json_t *pending = read_pending(pending_path, error);
    if (!pending)
        return NULL;
    intake *batch = g_new(intake, 1);
    *batch = (intake){.session = session,
                      .order = pb_admin_command_new(),
                      .members = g_ptr_array_new_with_free_func(enrolment_free),
                      .pending_path = g_strdup(pending_path),
                      .pending = pending};
    return batch;
}

void intake_free(intake *batch)
{
    json_decref(batch->pending);
    g_free(batch->pending_path);
    g_ptr_array_unref(batch->members);
    message_free(batch->order);
    g_free(batch);
}

bool intake_is_pending(const intake *batch, const char *name)
{
    return json_object_get(batch->pending, name) != NULL;
}

bool intake_add(intake *batch, const enrolment_wish *wish, ferrule_error *error)
{
    if (!identity_name_is_valid(wish->name))
        return error_set(error, FERRULE_INVALID, "\"%.80s\" cannot name a member; write %s",
                         wish->name, config_check_name(wish->name));
    enrolment *member = enrolment_draft(batch->session, wish, batch->order, error);
    if (!member)
        return false;
    g_ptr_array_add(batch->members, member);
    identity *who = &member->who;
    const json_t *earlier = json_object_get(batch->pending, who->name);
    if (!earlier) {
        json_object_set_new(batch->pending, who->name, json_hex(who->secret, sizeof who->secret));
        return true;
    }
    batch->resumes = true;
    return json_hex_value(earlier, who->secret, sizeof who->secret) ||
           error_set(error, FERRULE_INVALID, "%s is damaged; remove it", batch->pending_path);
}

bool intake_seal(const intake *batch, ferrule_error *error)
{
    for (guint i = 0; i < batch->members->len; i++)
        if (!enrolment_seal(batch->members->pdata[i], error))
            return false;
    return true;
}

static bool save_pending(const intake *batch, ferrule_error *error)
{
    if (!batch->pending_path || batch->members->len == 0)
        return true;
    if (json_object_size(batch->pending) == 0)
        return unlink(batch->pending_path) == 0 || file_fail(error, "remove", batch->pending_path);
    g_autoptr(json_t) document = json_pack("{ss sO}", "format", FORMAT, "secrets", batch->pending);
    return json_document_save(batch->pending_path, document, error);
}

static bool drop_pending(const intake *batch, ferrule_error *error)
{
    for (guint i = 0; i < batch->members->len; i++)
        json_object_del(batch->pending, ((enrolment *)batch->members->pdata[i])->who.name);
    return save_pending(batch, error);
}

/* It is not synced: the pending file stands in for it until sync_identities. */
static bool write_identity(const enrolment *member, ferrule_error *error)
{
    g_autoptr(json_t) document = identity_to_json(&member->who);
    g_autofree char *json = json_dumps(document, JSON_INDENT(2)),
                    *text = g_strconcat(json, "\n", NULL);
    g_autoptr(GError) failure = NULL;
    return g_file_set_contents_full(member->path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT |
                                        G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                    0600, &failure) ||
           error_set(error, FERRULE_SYSTEM, "cannot write %s: %s", member->path, failure->message);
}

static bool sync_identities(const intake *batch, ferrule_error *error)
{
    if (!batch->pending_path || batch->members->len == 0)
        return true;
    g_auto(file_descriptor) neighbour = open(batch->pending_path, O_RDONLY | O_CLOEXEC);
    return (neighbour >= 0 && syncfs(neighbour) == 0) ||
           file_fail(error, "sync the disk of", batch->pending_path);
}

static bool deliver(const intake *batch, const pb_admin_result *result, ferrule_error *error)
{
    if (result->n_added_members != batch->members->len)
        return error_set(error, FERRULE_SYSTEM, "keyd added %zu members of %u",
                         result->n_added_members, batch->members->len);
    for (guint i = 0; i < batch->members->len; i++) {
        enrolment *member = batch->members->pdata[i];
        member->who.number = result->added_members[i];
        if (member->path && !write_identity(member, error))
            return false;
    }
    return sync_identities(batch, error);
}

bool intake_finish(intake *batch, uint32_t *failed_change, ferrule_error *error)
{
    if (!save_pending(batch, error))
        return false;
    batch->order->dry_run = false;
    g_autoptr(pb_admin_result) result =
        admin_send(batch->session, batch->order, failed_change, error);
    if (result && deliver(batch, result, error))
        return drop_pending(batch, error);
    /* A denial says nothing of what an earlier command did. */
    if (error->status == FERRULE_INVALID || (error->status == FERRULE_DENIED && !batch->resumes))
        (void)drop_pending(batch, NULL);
    else if (batch->pending_path)
        error_format(error, error->status, "%s. To finish, run the same command again",
                     error->message);
    return false;
}

enrolment *enrolment_add(admin_session *session, const enrolment_wish *wish, ferrule_error *error)
{
    if (wish->path && !enrolment_check_new_path(wish->path, error))
        return NULL;
    g_autofree char *pending_path = wish->path ? g_strconcat(wish->path, ".pending", NULL) : NULL;
    g_autoptr(intake) batch = intake_new(session, pending_path, error);
    if (!batch || !intake_add(batch, wish, error) || !intake_seal(batch, error) ||
        !intake_finish(batch, NULL, error))
        return NULL;
    enrolment *member = g_ptr_array_steal_index(batch->members, 0);
    member->change = NULL;
    return member;
}
