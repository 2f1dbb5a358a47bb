#include "services/keyd/replica.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/sdk/member/file.h"
#include "services/keyd/restore_order.h"

enum { MAX_ATTEMPTS = 40, NOTICES_PER_MESSAGE = 1000 };

replica *replica_new(const service_context *service, const keyd_config *config,
                     ferrule_error *error)
{
    replica *copy = g_new(replica, 1);
    *copy = (replica){
        .config = config,
        .link = service->bus,
        .log.sync_folder = -1,
        .state = roster_new(),
        .has_old_entries = true,
        .commits = metrics_get(service->metrics, "ferrule_keyd_commits_total",
                               "Entries written to the key store.", NULL),
        .conflicts =
            metrics_get(service->metrics, "ferrule_keyd_conflicts_total",
                        "Commits that lost a compare-and-set, and were tried again.", NULL),
    };
    int folder = -1;
    if (!(copy->ring = keyring_load(config->keyring, error)) ||
        !(copy->book = journal_open(config->journal, copy->ring, error)) ||
        (config->sync_folder && (folder = open(config->sync_folder, O_RDONLY | O_CLOEXEC)) < 0 &&
         !file_fail(error, "open sync_folder", config->sync_folder))) {
        replica_free(copy);
        return NULL;
    }
    store_init(&copy->log, copy->link, copy->ring, folder);
    copy->issuer = granter_new(copy->ring);
    return copy;
}

void replica_free(replica *copy)
{
    if (!copy)
        return;
    store_clear(&copy->log);
    file_close(copy->log.sync_folder);
    granter_free(copy->issuer);
    roster_free(copy->state);
    journal_free(copy->book);
    keyring_free(copy->ring);
    g_free(copy);
}

policy replica_policy(const replica *copy, const char *actor)
{
    return (policy){.state = copy->state,
                    .ring = copy->ring,
                    .manages_keyring = copy->config->manage_keyring,
                    .now_ms = clock_wall_ms(),
                    .actor = actor};
}

static void send_notices(replica *copy, bool all)
{
    g_autoptr(pb_key_deliveries) notices =
        granter_notices(copy->issuer, copy->state, all, clock_wall_ms());
    for (size_t sent = 0; sent < notices->n_deliveries; sent += NOTICES_PER_MESSAGE) {
        pb_key_deliveries some = pb_key_deliveries_empty();
        some.deliveries = notices->deliveries + sent;
        some.n_deliveries = MIN(notices->n_deliveries - sent, NOTICES_PER_MESSAGE);
        bus_publish(copy->link, SUBJECT_KEY_NOTICE, NULL, &some);
    }
}

void replica_announce(replica *copy)
{
    if (copy->state->deployment)
        send_notices(copy, true);
}

static void replace_roster(replica *copy, roster *state)
{
    roster_free(copy->state);
    copy->state = state;
    copy->book->checked = 0;
    copy->agrees_with_journal = false;
    granter_reset(copy->issuer);
}

static void forget_store(replica *copy)
{
    store_clear(&copy->log);
    replace_roster(copy, roster_new());
}

/* Takes `state`. If another replica was first, its roster is read instead. */
static bool install(replica *copy, roster *state, ferrule_error *error)
{
    g_autoptr(roster) taken = state;
    stream_outcome outcome = taken ? store_commit(&copy->log, taken, true, error) : STREAM_FAILED;
    if (outcome != STREAM_STORED)
        return outcome == STREAM_CONFLICT && store_catch_up(&copy->log, copy->state, error);
    roster_keep(taken);
    replace_roster(copy, g_steal_pointer(&taken));
    copy->has_old_entries = true;
    replica_announce(copy);
    return true;
}

/* True if there was nothing to do. */
static bool enforce_journal(const replica *copy, const policy *rules)
{
    g_autoptr(GPtrArray) missing = journal_find_missing(copy->book, rules->state);
    if (missing->len == 0 && rules->state->deployment->numbers_taken >= copy->book->numbers_taken)
        return true;
    /* The roster has lost changes, and with them perhaps numbers that members still hold. */
    uint32_t floor = copy->book->number_ceiling;
    pb_deployment *deployment = roster_edit_deployment(rules->state);
    deployment->numbers_taken = MAX(deployment->numbers_taken, copy->book->numbers_taken);
    if (deployment->highest_number <= floor) {
        deployment->highest_number = deployment->last_member = deployment->last_group = floor;
        ROSTER_EACH (node, rules->state->groups)
            policy_rekey(rules, g_tree_node_value(node), floor, "the store had lost changes");
    }
    for (guint i = 0; i < missing->len; i++)
        policy_enforce(rules, missing->pdata[i]);
    return false;
}

/* The later of the heads that keyd itself has kept, in the live store and in the backup. */
static audit_cursor known_audit_head(const pb_deployment *live, const pb_restore_order *order)
{
    const pb_deployment *saved = order->roster->deployment,
                        *later = live && live->audit_index > saved->audit_index ? live : saved;
    audit_cursor head = {.index = later->audit_index};
    memcpy(head.hash, later->audit_hash.data, sizeof head.hash);
    return head;
}

/* Whatever the live store knows goes into the journal and the archive, and is not lost. */
static bool salvage(replica *copy, ferrule_error *error)
{
    journal *latest = journal_open(copy->config->journal, copy->ring, error);
    if (!latest)
        return false;
    journal_free(copy->book);
    copy->book = latest;
    return !copy->state->deployment ||
           (journal_update(copy->book, copy->state, clock_wall_ms(), error) &&
            audit_archive(copy->link, copy->state, error));
}

static bool restore(replica *copy, pb_restore_order *order, ferrule_error *error)
{
    audit_cursor known = known_audit_head(copy->state->deployment, order), audit_end = known;
    if (!salvage(copy, error) || !audit_follow(copy->link, &audit_end, error))
        return false;
    policy rules = replica_policy(copy, "keyd");
    if (!(rules.state =
              policy_restore(&rules, order, copy->book->number_ceiling, &audit_end, error)))
        return false;
    g_autofree char *adopted = g_strdup_printf("records %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT
                                               " rest on the word of NATS alone",
                                               known.index + 1, audit_end.index);
    if (audit_end.index > known.index)
        policy_record(&rules, "audit.adopt", "", adopted);
    enforce_journal(copy, &rules);
    if (order->rescuer && !policy_add_administrator(&rules, order->rescuer, error))
        log_error("cannot add an administrator", "reason", error->message);
    bool vouched_for = journal_reaches(copy->book, order->backup_ms);
    rules.state->deployment->unconfirmed |= !vouched_for;
    log_warning("restoring from a backup", "journal",
                vouched_for ? "applied" : "does not reach back to the backup");
    return install(copy, rules.state, error);
}

static bool has_obeyed(const replica *copy, const pb_restore_order *order)
{
    const pb_deployment *live = copy->state->deployment;
    return live && field_equals(live->restore_id, bytes_of_field(order->id));
}

/* A restore is also the way out of a store that cannot be read to its end. */
static bool obey_restore_order(replica *copy, bool is_readable, ferrule_error *error)
{
    const char *path = copy->config->restore_order;
    if (!path || access(path, F_OK) != 0)
        return is_readable;
    g_autoptr(pb_restore_order) order = restore_order_read(path, copy->ring, error);
    if (!order || (!is_readable && !store_skip_to_end(&copy->log, error)))
        return false;
    bool obeyed = (is_readable && has_obeyed(copy, order)) ||
                  (restore(copy, order, error) &&
                   (has_obeyed(copy, order) ||
                    error_set(error, FERRULE_UNREACHABLE, "a restore is under way")));
    if (!obeyed && !is_readable)
        forget_store(copy);
    return obeyed && (unlink(path) == 0 || errno == ENOENT || file_fail(error, "remove", path));
}

static bool add_first_member(const policy *rules, const char *path, ferrule_error *error)
{
    g_autoptr(secret_bytes) file = file_read(path, 4096, error);
    g_autoptr(pb_add_member) wanted = file ? pb_add_member_unpack(bytes_of_array(file)) : NULL;
    if (file && !wanted)
        return error_set(error, FERRULE_INVALID, "%s is not from `ferrule init`", path);
    return wanted && policy_add_member(rules, wanted, error);
}

static bool found(replica *copy, ferrule_error *error)
{
    if (copy->book->number_ceiling)
        return error_set(error, FERRULE_UNREACHABLE,
                         "the key store is empty, but %s shows that it has been used; run `ferrule "
                         "restore`, or make a new deployment",
                         copy->book->path);
    policy rules = replica_policy(copy, "keyd");
    g_autoptr(roster) state = rules.state = policy_found(&rules, error);
    const char *first = copy->config->first_member;
    return state && (!first || add_first_member(&rules, first, error)) &&
           install(copy, g_steal_pointer(&state), error) &&
           (copy->state->deployment ||
            error_set(error, FERRULE_UNREACHABLE, "the key store is being founded"));
}

bool replica_refresh(replica *copy, ferrule_error *error)
{
    uint64_t snapshot = copy->log.snapshot_sequence;
    copy->has_streams = (copy->has_streams ||
                         store_ensure_streams(copy->link, copy->config->store_megabytes, error)) &&
                        store_catch_up(&copy->log, copy->state, error);
    if (snapshot != copy->log.snapshot_sequence) /* it may have been a restore, with another list */
        copy->book->checked = 0;
    return (copy->has_streams || error->status == FERRULE_SYSTEM) &&
           obey_restore_order(copy, copy->has_streams, error) &&
           (copy->state->deployment || found(copy, error));
}

static bool recover_from_conflict(replica *copy, int attempt, ferrule_error *error)
{
    ++*copy->conflicts;
    g_usleep((gulong)g_random_int_range(0, 500 * attempt + 1));
    uint64_t sequence = copy->log.sequence;
    if (!replica_refresh(copy, error))
        return false;
    if (sequence != copy->log.sequence || !store_has_shrunk(&copy->log))
        return true;
    log_error("the key store has lost its latest entries; reading it again from the start");
    forget_store(copy);
    return replica_refresh(copy, error);
}

static replica_decision decide(replica *copy, replica_work work, void *context)
{
    policy rules = replica_policy(copy, "keyd");
    if (!copy->agrees_with_journal)
        copy->agrees_with_journal = enforce_journal(copy, &rules);
    policy_upkeep(&rules);
    replica_decision decision = work ? work(&rules, context) : REPLICA_COMMIT_IF_CHANGED;
    return decision == REPLICA_COMMIT_IF_CHANGED && roster_has_changes(copy->state) ? REPLICA_COMMIT
                                                                                    : decision;
}

bool replica_transact(replica *copy, replica_work work, void *context, ferrule_error *error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        bool writes = decide(copy, work, context) == REPLICA_COMMIT;
        stream_outcome outcome =
            writes ? store_commit(&copy->log, copy->state, false, error) : STREAM_STORED;
        if (writes && outcome == STREAM_STORED) {
            ++*copy->commits;
            send_notices(copy, false);
            roster_keep(copy->state);
        }
        roster_undo(copy->state);
        if (outcome == STREAM_STORED)
            return journal_update(copy->book, copy->state, clock_wall_ms(), error);
        if (outcome == STREAM_FAILED || !recover_from_conflict(copy, attempt, error))
            return false;
    }
    return error_set(error, FERRULE_UNREACHABLE,
                     "other replicas kept changing the key store first");
}

bool replica_compact(replica *copy, ferrule_error *error)
{
    roster_trim(copy->state, clock_wall_ms(), 0);
    if (store_wants_snapshot(&copy->log, copy->state)) {
        if (!audit_archive(copy->link, copy->state, error)) /* they stay in the snapshot */
            log_error("cannot archive the audit log", "reason", error->message);
        stream_outcome outcome = store_commit(&copy->log, copy->state, true, error);
        if (outcome != STREAM_STORED)
            return outcome == STREAM_CONFLICT; /* it is still due next time */
        copy->has_old_entries = true;
    }
    if (!copy->has_old_entries)
        return journal_compact(copy->book, error);
    copy->has_old_entries =
        !store_purge(&copy->log, error) ||
        (copy->config->manage_keyring &&
         !keyring_drop_masters_before(copy->ring, copy->log.snapshot_master_key, error));
    return !copy->has_old_entries;
}
