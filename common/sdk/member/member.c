#include "common/sdk/member/member.h"

#include "common/sdk/core/topic.h"
#include "common/sdk/member/wrap.h"

enum {
    DEFAULT_HOLD_SECONDS = 120,
    SAVE_INTERVAL_MS = 1000,
    SWEEP_INTERVAL_MS = 10 * 60 * 1000,
};

#define CACHE_PURPOSE "ferrule key cache 1"

void member_report(const ferrule_member *member, const ferrule_error *trouble)
{
    if (member->handlers.on_trouble)
        member->handlers.on_trouble(member->handlers.context, trouble);
}

/* A cache that is missing or does not open is no error: keyd grants it all again. */
static void load_cache(ferrule_member *member)
{
    g_autoptr(secret_bytes) plain =
        wrap_read_file(member->cache_path, member->who.secret, CACHE_PURPOSE, NULL);
    member->cache_is_stale = plain && !keychain_import(&member->chain, bytes_of_array(plain));
}

static void save_cache(ferrule_member *member)
{
    if (!member->cache_path || !member->cache_is_stale)
        return;
    member->cache_is_stale = false;
    g_autoptr(secret_bytes) plain = keychain_export(&member->chain);
    ferrule_error trouble;
    g_autofree char *directory = g_path_get_dirname(member->cache_path);
    if (!file_make_directory(directory, &trouble) ||
        !wrap_write_file(member->cache_path, member->who.secret, CACHE_PURPOSE,
                         bytes_of_array(plain), &trouble))
        member_report(member, &trouble);
}

/* A clock that was set back while the member was stopped carries on from where it had been. */
static void resume_from_ledger(ferrule_member *member)
{
    int64_t floor_ms = MAX(*member->book.clock_floor_ms, member->chain.granted_ms);
    member->clock.offset_ms = MAX(0, floor_ms - member->clock.steady_ms);
    member->held_frames_are_new = member->book.held.length > 0;
}

static bool open_state(ferrule_member *member, const ferrule_member_options *options,
                       ferrule_error *error)
{
    g_autofree char *directory = options->state_directory
                                     ? g_strdup(options->state_directory)
                                     : g_strconcat(member->identity_path, ".state", NULL);
    bool on_disk = !options->keep_no_state && options->handlers.on_message;
    if (!ledger_open(&member->book, on_disk ? directory : NULL, options->consumer,
                     options->keep_waiting_frames, error))
        return false;
    if (member->who.kind == IDENTITY_SEND_ONLY) {
        keychain_provision(&member->chain, &member->who);
    } else if (!options->keep_no_state) {
        member->cache_path = g_build_filename(directory, "keys", NULL);
        load_cache(member);
    }
    resume_from_ledger(member);
    return true;
}

ferrule_member *ferrule_member_new(const char *identity_path, const ferrule_member_options *options,
                                   int64_t now_ms, ferrule_error *error)
{
    if (!options || !options->send_key_request) {
        error_format(error, FERRULE_INVALID, "a member needs the option send_key_request");
        return NULL;
    }
    if (!crypto_ensure(error))
        return NULL;
    g_autoptr(ferrule_member) member = g_new(ferrule_member, 1);
    *member = (ferrule_member){
        .identity_path = g_canonicalize_filename(identity_path, NULL),
        .handlers = options->handlers,
        .send_key_request = options->send_key_request,
        .transport = options->transport,
        .hold_ms = (options->hold_seconds ? options->hold_seconds : DEFAULT_HOLD_SECONDS) * 1000LL,
        .started_ms = now_ms,
        .max_deliveries = UINT64_MAX,
        .clock = {.wall_ms = now_ms, .steady_ms = now_ms},
        .book = {.table_file = -1, .held_file = -1},
    };
    keychain_init(&member->chain, member->who.deployment);
    sender_start(member);
    receiver_start(member);
    if (!identity_load(identity_path, &member->who, error) || !open_state(member, options, error))
        return NULL;
    exchange_start(member);
    bool unenrolled =
        member->who.kind == IDENTITY_TOKEN || member->who.kind == IDENTITY_CERTIFICATE;
    if (!(unenrolled ? renewal_begin(member, error) : renewal_load_keys(member, error)))
        return NULL;
    return g_steal_pointer(&member);
}

void ferrule_member_free(ferrule_member *member)
{
    if (!member)
        return;
    save_cache(member);
    exchange_stop(member);
    ledger_close(&member->book);
    g_hash_table_unref(member->incoming);
    sender_stop(member);
    sframe_key_clear(&member->trial_key);
    secret_bytes_free(member->plain);
    g_clear_pointer(&member->bursts, g_rc_box_release);
    keychain_clear(&member->chain);
    identity_clear(&member->who);
    g_free(member->cache_path);
    g_free(member->identity_path);
    crypto_wipe(member, sizeof *member);
    g_free(member);
}

uint32_t ferrule_member_number(const ferrule_member *member)
{
    return member->who.number;
}

void ferrule_member_tick(ferrule_member *member, int64_t now_ms)
{
    member_set_time(member, now_ms);
    receiver_expire_held(member);
    exchange_poll(member);

    int64_t now = member->clock.steady_ms;
    if (now >= member->next_save_ms) {
        member->next_save_ms = now + SAVE_INTERVAL_MS;
        *member->book.clock_floor_ms = member_time(member);
        save_cache(member);
        if (member->synced_deliveries != member->statistics.delivered && ledger_sync(&member->book))
            member->synced_deliveries = member->statistics.delivered;
    }
    if (now >= member->next_sweep_ms) {
        member->next_sweep_ms = now + SWEEP_INTERVAL_MS;
        receiver_drop_idle_sessions(member);
    }
}

/* Cached keys may predate a revocation, so keyd gets a moment to answer before they are used. */
bool ferrule_member_ready(const ferrule_member *member, ferrule_error *error)
{
    const member_exchange *exchange = &member->exchange;
    if (exchange->denial.status != FERRULE_OK)
        return error_set(error, exchange->denial.status, "%s", exchange->denial.message);
    bool waited = member->clock.steady_ms >= member->started_ms + MEMBER_PATIENCE_MS;
    if (exchange->answered || (waited && member->chain.granted_ms))
        return true;
    return error_set(error, FERRULE_UNREACHABLE,
                     "keyd has not answered %s: it or the relay to it is down, or this identity "
                     "is not of this deployment; run: ferrule status",
                     member->who.name);
}

/* A short-lived process would otherwise end before a change of its own key was complete. */
bool member_is_settled(const ferrule_member *member, ferrule_error *error)
{
    if (!ferrule_member_ready(member, error))
        return false;
    bool renewing = member->exchange.answered && member->who.has_next_secret &&
                    member->clock.steady_ms < member->started_ms + MEMBER_PATIENCE_MS;
    return !renewing || error_set(error, FERRULE_UNREACHABLE, "keyd has not confirmed a new key");
}

bool member_may_subscribe(const ferrule_member *member, const char *filter, ferrule_error *error)
{
    if (!topic_filter_is_valid(filter))
        return error_set(error, FERRULE_INVALID,
                         "\"%.100s\" is not a topic filter: + and # stand for whole levels, and # "
                         "comes last",
                         filter);
    const char *name = member->who.name, *group_name = "GROUP";
    for (guint i = 0; i < member->chain.groups->len; i++) {
        const keychain_group *group = member->chain.groups->pdata[i];
        if (!grant_manifest_overlaps(&group->manifest, filter))
            continue;
        if (group->rights.subscribe)
            return true;
        group_name = group->manifest.name;
    }
    return error_set(error, FERRULE_DENIED,
                     "%s may not subscribe to any topic in %.100s; run: ferrule member allow %s %s "
                     "--subscribe",
                     name, filter, name, group_name);
}

ferrule_statistics ferrule_member_statistics(const ferrule_member *member)
{
    ferrule_statistics statistics = member->statistics;
    statistics.held_bytes = member->book.held_bytes;
    return statistics;
}

GByteArray *member_export_ledger(ferrule_member *member)
{
    return ledger_export(&member->book);
}

bool member_import_ledger(ferrule_member *member, bytes exported)
{
    if (!ledger_import(&member->book, exported))
        return false;
    resume_from_ledger(member);
    return true;
}
