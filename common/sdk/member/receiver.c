/* A frame passes these in order: shape, group, key, tag, sender, replay, signature, age. Nothing is
 * remembered until all have passed. The tag comes early, so only a holder of the group's key can
 * make us ask keyd about a sender or spend time on a signature. */
#include "common/sdk/core/topic.h"
#include "common/sdk/member/member.h"

enum { MAX_SESSIONS = 1 << 17, LATE_MS = 10 * 1000 };

/* Which of the member's keys opens a frame. */
typedef struct {
    uint64_t revision;
    const keychain_group *group;
    uint32_t group_number;
    uint32_t generation;
    uint32_t slot;
    int64_t retired_ms;
} binding;

/* Saves deriving a key for every frame. Dropping one loses nothing: the ledger has the window. */
typedef struct {
    guint hash;
    uint32_t sender;
    uint64_t key_id;
    const char *topic;
    bool clockless;
    bool used;
    binding bound;
    sframe_key key;
    replay_id id;
} incoming_session;

/* A frame on its way through the checks. */
typedef struct {
    const char *topic;
    bytes wire;
    bool retained;
    frame_kind expected; /* a will passes for a publication */
    frame_view view;
    frame_place place;
    incoming_session *session; /* NULL until a frame of it has been accepted */
    binding bound;
    sframe_key *key;
    const keychain_sender *sender;
    replay_id id;
    replay_record *record;
    replay_verdict verdict;
} arrival;

static guint hash_session(const void *session)
{
    return ((const incoming_session *)session)->hash;
}

static gboolean sessions_equal(const void *first, const void *second)
{
    const incoming_session *one = first, *other = second;
    return one->key_id == other->key_id && one->sender == other->sender &&
           one->clockless == other->clockless && strcmp(one->topic, other->topic) == 0;
}

static void session_free(void *data)
{
    incoming_session *session = data;
    sframe_key_clear(&session->key);
    g_free((char *)session->topic);
    g_free(session);
}

static void name_session(const ferrule_member *member, const arrival *frame,
                         incoming_session *session)
{
    const frame_header *header = &frame->view.header;
    session->hash = (guint)((header->key_id + header->sender) * member->hash_seed >> 32);
    session->sender = header->sender;
    session->key_id = header->key_id;
    session->clockless = header->clockless;
    session->topic = frame->topic;
}

void receiver_start(ferrule_member *member)
{
    crypto_random(&member->hash_seed, sizeof member->hash_seed);
    member->hash_seed |= 1;
    member->incoming = g_hash_table_new_full(hash_session, sessions_equal, session_free, NULL);
    member->plain = secret_bytes_new(0);
}

void receiver_share_bursts(ferrule_member *member, burst_memory *bursts)
{
    g_clear_pointer(&member->bursts, g_rc_box_release);
    member->bursts = g_rc_box_acquire(bursts);
}

static gboolean is_idle(void *key, void *value G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
    incoming_session *session = key;
    bool idle = !session->used;
    session->used = false;
    return idle;
}

void receiver_drop_idle_sessions(ferrule_member *member)
{
    g_hash_table_foreach_remove(member->incoming, is_idle, NULL);
}

static bool still_fits(const ferrule_member *member, const binding *bound,
                       const frame_header *header)
{
    return bound->revision == member->chain.revision && bound->generation == header->generation &&
           bound->slot == grant_leaf_at(bound->group->manifest.slot_seconds, header->time_ms).index;
}

/* A new key goes in the member's spare, so that a forgery cannot displace a session's own. */
static ferrule_reason bind_anew(ferrule_member *member, arrival *frame)
{
    const frame_header *header = &frame->view.header;
    if (!topic_is_valid(frame->topic))
        return FERRULE_MALFORMED;
    const keychain_group *group = keychain_group_covering(&member->chain, frame->topic);
    if (!group || !group->rights.subscribe)
        return FERRULE_NO_GROUP;
    if (header->clockless && group->manifest.slot_seconds) /* it could pick its own slot */
        return FERRULE_UNSUPPORTED;
    frame->bound.group = group;
    key_position leaf = grant_leaf_at(group->manifest.slot_seconds, header->time_ms);
    const grant_key *held = keychain_find_key(group, header->generation, leaf, false);
    if (!held)
        return FERRULE_KEY_NOT_HELD;
    frame->bound = (binding){member->chain.revision, group,      group->manifest.group,
                             header->generation,     leaf.index, held->retired_ms};
    frame->place.group = group->manifest.name;
    frame->id = replay_identify(&frame->place, header);

    const binding *old = frame->session ? &frame->session->bound : NULL;
    if (old && old->group_number == group->manifest.group &&
        old->generation == header->generation && old->slot == leaf.index) {
        frame->key = &frame->session->key;
        return FERRULE_ACCEPTED;
    }
    frame->key = &member->trial_key;
    return grant_session_key(held, leaf, &frame->place, header, frame->key) ? FERRULE_ACCEPTED
                                                                            : FERRULE_KEY_NOT_HELD;
}

static ferrule_reason find_key(ferrule_member *member, arrival *frame)
{
    incoming_session probe;
    name_session(member, frame, &probe);
    incoming_session *session = frame->session = g_hash_table_lookup(member->incoming, &probe);
    frame->place = (frame_place){.deployment = member->who.deployment, .topic = frame->topic};
    if (!session || !still_fits(member, &session->bound, &frame->view.header))
        return bind_anew(member, frame);
    frame->bound = session->bound;
    frame->key = &session->key;
    frame->id = session->id;
    frame->place.group = session->bound.group->manifest.name;
    return FERRULE_ACCEPTED;
}

static bool is_expected(const arrival *frame)
{
    frame_kind kind = frame->view.header.kind;
    return (kind == FRAME_WILL ? FRAME_PUBLICATION : kind) == frame->expected;
}

static bool is_replayed(const ferrule_member *member, arrival *frame)
{
    if (frame->expected == FRAME_RESPONSE) {
        frame->verdict = (replay_verdict){.fresh = true};
        return false;
    }
    frame->record = replay_find(&member->book.table, &frame->id);
    frame->verdict =
        replay_check(&member->book.table, &frame->id, frame->record, &frame->view.header);
    /* A command is never state to be read again. */
    return !frame->verdict.fresh &&
           (!frame->retained || frame->bound.group->manifest.max_age_seconds);
}

static ferrule_reason check(ferrule_member *member, arrival *frame)
{
    const frame_header *header = &frame->view.header;
    ferrule_reason reason = frame_parse(frame->wire, &frame->view);
    if (reason == FERRULE_ACCEPTED)
        reason = is_expected(frame) ? find_key(member, frame) : FERRULE_UNSUPPORTED;
    if (reason != FERRULE_ACCEPTED)
        return reason;

    size_t size = frame_payload_size(&frame->view);
    if (member->plain->len <= size)
        g_byte_array_set_size(member->plain, (guint)size + 1);
    if (!frame_open(&frame->view, frame->key, member->plain->data))
        return FERRULE_FORGED;
    member->plain->data[size] = '\0';

    const keychain_group *group = frame->bound.group;
    if (grant_manifest_revokes(&group->manifest, header->sender))
        return FERRULE_REVOKED_SENDER;
    frame->sender = g_hash_table_lookup(group->senders, GUINT_TO_POINTER(header->sender));
    if (!frame->sender)
        return FERRULE_UNKNOWN_SENDER;

    if (is_replayed(member, frame))
        return FERRULE_REPLAYED;
    if (header->trailer == FRAME_IN_BURST && !member->bursts)
        member->bursts = g_rc_box_new0(burst_memory);
    if (!grant_trailer_holds(group->manifest.signed_frames, &frame->sender->credential,
                             &frame->place, &frame->view, member->bursts))
        return FERRULE_BAD_SIGNATURE;
    return grant_check_age(grant_terms_of(&group->manifest), frame->bound.retired_ms, header,
                           member_time(member));
}

static void remember_session(ferrule_member *member, arrival *frame)
{
    incoming_session *session = frame->session;
    if (!session) {
        if (g_hash_table_size(member->incoming) >= MAX_SESSIONS)
            g_hash_table_remove_all(member->incoming);
        session = g_new0(incoming_session, 1);
        name_session(member, frame, session);
        session->topic = g_strdup(frame->topic);
        g_hash_table_add(member->incoming, session);
    }
    if (frame->key != &session->key) {
        sframe_key spare = session->key;
        session->key = member->trial_key;
        member->trial_key = spare;
    }
    session->bound = frame->bound;
    session->id = frame->id;
    session->used = true;
    if (member_time(member) - frame->sender->learnt_ms > KEYCHAIN_SENDER_LIFE_MS)
        exchange_want_sender(member, frame->view.header.sender);
}

static ferrule_message describe(const ferrule_member *member, const arrival *frame)
{
    const frame_header *header = &frame->view.header;
    const replay_verdict *verdict = &frame->verdict;
    int64_t time_ms = header->clockless ? 0 : header->time_ms;
    return (ferrule_message){
        .topic = frame->topic,
        .payload = member->plain->data,
        .size = frame_payload_size(&frame->view),
        .group = frame->place.group,
        .sender = frame->sender->credential.name,
        .id = {header->sender, header->key_id, header->counter},
        .time_ms = time_ms,
        .generation = header->generation,
        .missed = verdict->fresh ? verdict->missed : 0,
        .late = verdict->out_of_order || (time_ms && member_time(member) - time_ms > LATE_MS),
        .will = header->kind == FRAME_WILL,
        .max_age_seconds = frame->bound.group->manifest.max_age_seconds,
        .retained = frame->retained,
        .last_known = !verdict->fresh,
    };
}

static void hand_over(ferrule_member *member, const arrival *frame)
{
    const replay_verdict *verdict = &frame->verdict;
    const ferrule_message message = describe(member, frame);
    ferrule_statistics *statistics = &member->statistics;
    statistics->delivered++;
    statistics->missed += message.missed;
    statistics->missed -= verdict->fresh && verdict->fills_gap && statistics->missed;
    if (member->handlers.on_message)
        member->handlers.on_message(member->handlers.context, &message);
}

/* After a crash, telemetry may be seen again and a command may be lost; never the other way. */
static ferrule_reason deliver(ferrule_member *member, arrival *frame)
{
    const frame_header *header = &frame->view.header;
    bool is_command = frame->bound.group->manifest.max_age_seconds != 0;
    remember_session(member, frame);
    if (is_command) {
        replay_commit(&member->book.table, &frame->id, frame->record, header);
        if (!ledger_sync(&member->book))
            return FERRULE_NOT_RECORDED;
    }
    hand_over(member, frame);
    if (!is_command && frame->verdict.fresh)
        replay_commit(&member->book.table, &frame->id, frame->record, header);
    return FERRULE_ACCEPTED;
}

static ferrule_reason attempt(ferrule_member *member, arrival *frame)
{
    ferrule_reason reason = check(member, frame);
    return reason == FERRULE_ACCEPTED ? deliver(member, frame) : reason;
}

void receiver_refuse(ferrule_member *member, const char *topic, ferrule_reason reason)
{
    member->statistics.refused[reason]++;
    if (member->handlers.on_refusal)
        member->handlers.on_refusal(member->handlers.context, topic, reason);
}

static bool is_about_sender(ferrule_reason reason)
{
    return reason == FERRULE_UNKNOWN_SENDER || reason == FERRULE_BAD_SIGNATURE;
}

/* If an answer from keyd could change the verdict, asks for it, and says how long to wait. */
static int64_t appeal(ferrule_member *member, const arrival *frame, ferrule_reason reason)
{
    const frame_header *header = &frame->view.header;
    int64_t deadline_ms = member->clock.steady_ms + member->hold_ms;
    if (member->who.kind == IDENTITY_SEND_ONLY)
        return 0;
    if (reason == FERRULE_NO_GROUP)
        return member->exchange.expect_groups_until_ms;
    if (is_about_sender(reason)) {
        exchange_want_sender(member, header->sender);
        return deadline_ms;
    }
    if (reason == FERRULE_KEY_NOT_HELD) {
        const grant_manifest *manifest = &frame->bound.group->manifest;
        if (header->generation <= manifest->generation && member->exchange.answered &&
            !(manifest->slot_seconds && header->time_ms > member->chain.granted_ms))
            return 0;
    } else if (member->exchange.answered ||
               (reason != FERRULE_FUTURE && reason != FERRULE_REVOKED_SENDER)) {
        return 0; /* otherwise our clock or our cached manifest may be what is wrong */
    }
    exchange_want_keys(member);
    return deadline_ms;
}

static bool has_had_enough(const ferrule_member *member)
{
    return member->statistics.delivered >= member->max_deliveries;
}

static void note_wait(const ferrule_member *member, held_frame *held, const arrival *frame,
                      ferrule_reason reason, int64_t deadline_ms)
{
    held->reason = reason;
    held->sender = frame->view.header.sender;
    held->attempt = member->exchange.attempts;
    held->deadline_ms = deadline_ms;
}

void ferrule_member_receive(ferrule_member *member, int64_t now_ms, const char *topic,
                            const uint8_t *wire, size_t size, bool retained)
{
    member_set_time(member, now_ms);
    if (member->held_frames_are_new)
        receiver_retry_held(member, NULL);
    arrival frame;
    frame.topic = topic;
    frame.wire = (bytes){wire, size};
    frame.retained = retained;
    frame.expected = FRAME_PUBLICATION;
    if (has_had_enough(member)) {
        if (topic_is_valid(topic) && frame_parse(frame.wire, &frame.view) == FERRULE_ACCEPTED)
            ledger_hold(&member->book, topic, frame.wire, retained);
        return;
    }
    ferrule_reason reason = attempt(member, &frame);
    if (reason == FERRULE_ACCEPTED)
        return;

    int64_t deadline_ms = appeal(member, &frame, reason);
    held_frame *held = deadline_ms > member->clock.steady_ms
                           ? ledger_hold(&member->book, topic, frame.wire, retained)
                           : NULL;
    if (held)
        note_wait(member, held, &frame, reason, deadline_ms);
    else
        receiver_refuse(member, topic, reason);
    exchange_poll(member);
}

static ferrule_reason record_request(ferrule_member *member, const arrival *frame)
{
    replay_commit(&member->book.table, &frame->id, frame->record, &frame->view.header);
    bool is_command = frame->bound.group->manifest.max_age_seconds != 0;
    return !is_command || ledger_sync(&member->book) ? FERRULE_ACCEPTED : FERRULE_NOT_RECORDED;
}

ferrule_reason receiver_open(ferrule_member *member, frame_kind kind, const char *topic, bytes wire,
                             ferrule_message *message, bool *hopeful)
{
    arrival frame = {.topic = topic, .wire = wire, .expected = kind};
    ferrule_reason reason = check(member, &frame);
    if (reason == FERRULE_ACCEPTED && kind == FRAME_REQUEST)
        reason = record_request(member, &frame);
    if (reason != FERRULE_ACCEPTED) {
        *hopeful = appeal(member, &frame, reason) > member->clock.steady_ms;
        exchange_poll(member);
        return reason;
    }
    remember_session(member, &frame);
    member->statistics.delivered++;
    *message = describe(member, &frame);
    return FERRULE_ACCEPTED;
}

static bool speaks_to(const join_request *answered, const held_frame *held)
{
    if (!is_about_sender(held->reason))
        return answered->operation == JOIN_GET_KEYS;
    for (size_t i = 0; i < answered->sender_count; i++)
        if (answered->senders[i] == held->sender)
            return true;
    return false;
}

/* True if it is to go on waiting. */
static bool retry(ferrule_member *member, held_frame *held)
{
    arrival frame = {
        .topic = held->topic, .wire = {held->frame, held->size}, .retained = held->retained};
    ferrule_reason reason = attempt(member, &frame);
    if (reason == FERRULE_ACCEPTED)
        return false;
    /* keyd was asked after the frame came, and has not helped. */
    bool is_final = reason == held->reason && held->attempt < member->exchange.attempts &&
                    reason != FERRULE_NO_GROUP;
    int64_t deadline_ms = is_final ? 0 : appeal(member, &frame, reason);
    if (deadline_ms <= member->clock.steady_ms) {
        receiver_refuse(member, held->topic, reason);
        return false;
    }
    note_wait(member, held, &frame, reason, deadline_ms);
    return true;
}

void receiver_retry_held(ferrule_member *member, const join_request *answered)
{
    bool all = member->held_frames_are_new;
    member->held_frames_are_new = false;
    for (GList *link = member->book.held.head, *next; link && !has_had_enough(member);
         link = next) {
        held_frame *held = link->data;
        next = link->next;
        if ((all || (answered && speaks_to(answered, held))) && !retry(member, held))
            ledger_release(&member->book, held);
    }
}

void receiver_expire_held(ferrule_member *member)
{
    if (member->held_frames_are_new)
        receiver_retry_held(member, NULL);
    for (GList *link = member->book.held.head, *next; link && !has_had_enough(member);
         link = next) {
        held_frame *held = link->data;
        next = link->next;
        if (held->deadline_ms <= member->clock.steady_ms) {
            receiver_refuse(member, held->topic, held->reason);
            ledger_release(&member->book, held);
        }
    }
}
