/* Nonces are unique without storage. Each topic gets a random key id for the life of the process,
 * which goes into its key, and a counter that only rises. */
#include <pthread.h>
#include <stdatomic.h>

#include "common/sdk/core/topic.h"
#include "common/sdk/member/member.h"

enum { MAX_SESSIONS = 1 << 17 };

typedef struct {
    frame_header header; /* of the next frame */
    sframe_key key;
    uint64_t revision; /* of the keychain when `group` and `key` were found; 0 before */
    const keychain_group *group;
    uint32_t group_number;
    uint32_t slot;
    char topic[];
} outgoing_session;

/* Global because a fork is: a child must not count on from its parent's counters. */
static atomic_uint forks;

static void count_fork(void)
{
    forks++;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

static outgoing_session *session_new(const ferrule_member *member, const char *topic,
                                     frame_kind kind)
{
    size_t size = strlen(topic) + 1;
    outgoing_session *session = g_malloc0(sizeof *session + size);
    session->header =
        (frame_header){.kind = kind, .sender = member->who.number, .key_id = frame_random_key_id()};
    memcpy(session->topic, topic, size);
    return session;
}

static void session_free(void *data)
{
    sframe_key_clear(&((outgoing_session *)data)->key);
    g_free(data);
}

/* GLib's own string hash takes a byte at a time, which is a tenth of the cost of a small frame. */
static guint hash_topic(const void *key)
{
    const char *topic = key;
    size_t size = strlen(topic);
    uint64_t hash = size, word;
    for (; size >= sizeof word; topic += sizeof word, size -= sizeof word) {
        memcpy(&word, topic, sizeof word);
        hash = (hash ^ word ^ hash >> 29) * UINT64_C(0x9E3779B97F4A7C15);
    }
    for (word = 0; size > 0;)
        word = word << 8 | (uint8_t)topic[--size];
    return (guint)((hash ^ word ^ hash >> 29) * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

void sender_start(ferrule_member *member)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    member->forks = forks;
    for (size_t kind = 0; kind < G_N_ELEMENTS(member->outgoing); kind++)
        member->outgoing[kind] = g_hash_table_new_full(hash_topic, g_str_equal, NULL, session_free);
}

void sender_stop(ferrule_member *member)
{
    for (size_t kind = 0; kind < G_N_ELEMENTS(member->outgoing); kind++)
        g_hash_table_unref(member->outgoing[kind]);
}

static bool find_group(const ferrule_member *member, const char *topic,
                       const keychain_group **found, ferrule_error *error)
{
    const char *name = member->who.name;
    if (!topic_is_valid(topic) || topic_is_internal(topic))
        return error_set(
            error, FERRULE_INVALID,
            "cannot publish to \"%.100s\": a topic is 1 to %d bytes of UTF-8 in up to "
            "%d levels, with no wildcard or control character, outside " TOPIC_KEY_ROOT,
            topic, FERRULE_MAX_TOPIC, TOPIC_MAX_LEVELS);
    if (!ferrule_member_ready(member, error))
        return false;
    const keychain_group *group = *found = keychain_group_covering(&member->chain, topic);
    if (group && group->rights.publish)
        return true;
    if (member->clock.steady_ms < member->exchange.expect_groups_until_ms &&
        member->exchange.answered)
        return error_set(error, FERRULE_UNREACHABLE, "%s is waiting to hear its new rights", name);
    if (group)
        return error_set(
            error, FERRULE_DENIED,
            "%s may not publish to group %s; run: ferrule member allow %s %s --publish", name,
            group->manifest.name, name, group->manifest.name);
    return error_set(error, FERRULE_DENIED,
                     "%s is in no group that covers %.100s; run: ferrule member allow %s GROUP "
                     "--publish",
                     name, topic, name);
}

/* Generations count from 1 in every group, so a topic that moves to another starts afresh. */
static void follow_group(outgoing_session *session, uint32_t group_number)
{
    if (session->group_number && session->group_number != group_number) {
        session->header.key_id = frame_random_key_id();
        session->header.generation = session->header.counter = 0;
    }
    session->group_number = group_number;
}

static bool bind_session(ferrule_member *member, outgoing_session *session, ferrule_error *error)
{
    const keychain_group *group;
    if (!find_group(member, session->topic, &group, error))
        return false;
    const grant_manifest *manifest = &group->manifest;
    key_position leaf = grant_leaf_at(manifest->slot_seconds, member_time(member));
    const grant_key *held = keychain_find_key(group, manifest->generation, leaf, true);
    if (!held) {
        exchange_want_keys(member);
        return error_set(error, FERRULE_UNREACHABLE,
                         "the lease of %s in group %s has run out, and keyd has not renewed it; "
                         "run: ferrule status",
                         member->who.name, manifest->name);
    }
    follow_group(session, manifest->group);
    frame_place place = {member->who.deployment, manifest->name, session->topic};
    bool same_key =
        session->header.generation == manifest->generation && session->slot == leaf.index;
    session->header.generation = 0;
    if (!same_key && !grant_session_key(held, leaf, &place, &session->header, &session->key))
        return error_set(error, FERRULE_SYSTEM, "OpenSSL could not derive a key");
    session->header.generation = manifest->generation;
    session->header.trailer = manifest->signed_frames ? FRAME_SIGNED : FRAME_UNSIGNED;
    session->slot = leaf.index;
    session->group = group;
    session->revision = member->chain.revision;
    return true;
}

/* The generation in hand may be one that a revoked member holds. */
static bool awaits_newer_key(const ferrule_member *member, const keychain_group *group)
{
    return group->announced > group->manifest.generation &&
           member->clock.steady_ms < group->announced_ms + MEMBER_PATIENCE_MS;
}

static bool seal(ferrule_member *member, outgoing_session *session, bytes payload,
                 bytes_writer *out, bool *is_draft, ferrule_error *error)
{
    if (payload.size > FERRULE_MAX_PAYLOAD)
        return error_set(error, FERRULE_INVALID,
                         "a payload of %zu bytes is over the limit of %d; split it", payload.size,
                         FERRULE_MAX_PAYLOAD);
    int64_t time_ms = session->header.time_ms = member_time(member);
    bool bound =
        session->revision == member->chain.revision &&
        session->slot == grant_leaf_at(session->group->manifest.slot_seconds, time_ms).index;
    if (!bound && !bind_session(member, session, error))
        return false;
    const char *group = session->group->manifest.name;
    if (awaits_newer_key(member, session->group))
        return error_set(error, FERRULE_UNREACHABLE, "group %s is changing its key", group);

    frame_place place = {member->who.deployment, group, session->topic};
    const frame_header *header = &session->header;
    if (is_draft)
        *is_draft = header->trailer == FRAME_SIGNED && payload.size <= BURST_MAX_PAYLOAD;
    bool sealed = is_draft && *is_draft
                      ? frame_draft(&place, header, &session->key, payload, out)
                      : frame_seal(&place, header, &session->key, &member->signer, payload, out);
    session->header.counter++;
    if (!sealed)
        return error_set(error, FERRULE_SYSTEM, "OpenSSL could not seal a frame");
    member->statistics.sealed++;
    return true;
}

static size_t seal_alone(ferrule_member *member, outgoing_session *session, bytes payload,
                         uint8_t *frame, ferrule_error *error)
{
    bytes_writer out = {.data = frame, .capacity = payload.size + FERRULE_MAX_OVERHEAD};
    return seal(member, session, payload, &out, NULL, error) ? out.size : 0;
}

static outgoing_session *session_for(ferrule_member *member, frame_kind kind, const char *topic)
{
    if (member->forks != forks) {
        sender_stop(member);
        sender_start(member);
    }
    GHashTable *sessions = member->outgoing[kind];
    outgoing_session *session = g_hash_table_lookup(sessions, topic);
    if (!session || session->header.counter == UINT32_MAX) {
        if (g_hash_table_size(sessions) >= MAX_SESSIONS)
            g_hash_table_remove_all(sessions);
        session = session_new(member, topic, kind);
        g_hash_table_replace(sessions, session->topic, session);
    }
    return session;
}

size_t sender_seal(ferrule_member *member, frame_kind kind, const char *topic, bytes payload,
                   uint8_t *frame, ferrule_error *error)
{
    return seal_alone(member, session_for(member, kind, topic), payload, frame, error);
}

bool sender_draft(ferrule_member *member, const char *topic, bytes payload, bytes_writer *out,
                  bool *is_draft, ferrule_error *error)
{
    return seal(member, session_for(member, FRAME_PUBLICATION, topic), payload, out, is_draft,
                error);
}

size_t ferrule_member_seal(ferrule_member *member, int64_t now_ms, const char *topic,
                           const void *payload, size_t size, uint8_t *frame, ferrule_error *error)
{
    member_set_time(member, now_ms);
    return sender_seal(member, FRAME_PUBLICATION, topic, (bytes){payload, size}, frame, error);
}

/* Up to BURST_MAX_FRAMES. */
static size_t seal_burst(ferrule_member *member, ferrule_outgoing *messages, size_t count,
                         ferrule_error *error)
{
    bytes_writer drafts[BURST_MAX_FRAMES];
    ferrule_outgoing *drafted[BURST_MAX_FRAMES];
    size_t sealed = 0, draft_count = 0;
    for (; sealed < count; sealed++) {
        ferrule_outgoing *next = &messages[sealed];
        bytes_writer out = {.data = next->frame,
                            .capacity = next->size + FERRULE_MAX_BURST_OVERHEAD};
        bool is_draft;
        if (!sender_draft(member, next->topic, (bytes){next->payload, next->size}, &out, &is_draft,
                          error))
            break;
        next->frame_size = out.size;
        if (is_draft) {
            drafted[draft_count] = next;
            drafts[draft_count++] = out;
        }
    }
    frame_sign_drafts(drafts, draft_count, member->who.deployment, &member->signer);
    for (size_t i = 0; i < draft_count; i++)
        drafted[i]->frame_size = drafts[i].size;
    return sealed;
}

size_t ferrule_member_seal_many(ferrule_member *member, int64_t now_ms, ferrule_outgoing *messages,
                                size_t count, ferrule_error *error)
{
    member_set_time(member, now_ms);
    size_t sealed = 0;
    for (size_t tried = 0; sealed == tried && tried < count;) {
        size_t more = MIN(count - tried, BURST_MAX_FRAMES);
        sealed += seal_burst(member, messages + tried, more, error);
        tried += more;
    }
    return sealed;
}

size_t sender_seal_will(ferrule_member *member, const char *topic, bytes payload, uint8_t *frame,
                        ferrule_error *error)
{
    outgoing_session *session = session_new(member, topic, FRAME_WILL);
    size_t size = seal_alone(member, session, payload, frame, error);
    session_free(session);
    return size;
}

sender_epoch sender_epoch_of(const ferrule_member *member, const char *topic)
{
    sender_epoch epoch = {0};
    const keychain_group *group = keychain_group_covering(&member->chain, topic);
    if (group) {
        epoch.group = group->manifest.group;
        epoch.generation = group->manifest.generation;
        epoch.slot = grant_leaf_at(group->manifest.slot_seconds, member_time(member)).index;
        memcpy(epoch.signing_key, member->signer.public_key, sizeof epoch.signing_key);
    }
    return epoch;
}
