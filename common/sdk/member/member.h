/* The inside of a member, shared by the files that make it up:
 *
 *     member.c    its life, its clock and its cache of keys
 *     exchange.c  when and what to ask keyd, and what to do with the answer
 *     renewal.c   registering a new key of its own
 *     sender.c    sealing
 *     receiver.c  opening, and holding frames that wait for keyd
 */
#ifndef SDK_MEMBER_H
#define SDK_MEMBER_H

#include <ferrule/member.h>

#include "common/sdk/member/clock.h"
#include "common/sdk/member/keychain.h"
#include "common/sdk/member/ledger.h"

/* How long a member that expects a newer key waits for it before it uses the one it has. */
enum { MEMBER_PATIENCE_MS = 3000 };

/* Two times come from the caller's wall clock. `steady_ms` runs timers: it moves forward with the
 * wall clock and ignores steps back. Adding `offset_ms`, which keyd's replies correct, gives the
 * deployment's time, which dates frames. */
typedef struct {
    int64_t wall_ms;
    int64_t steady_ms;
    int64_t offset_ms;
} member_clock;

/* Deadlines here are steady times. */
typedef struct {
    join_pair_key pair;
    uint8_t challenge[JOIN_CHALLENGE_SIZE];
    GHashTable *wanted_senders;
    int64_t senders_wanted_until_ms; /* by then, no frame is waiting for any of them */
    int64_t keys_due_ms;
    int64_t senders_due_ms;
    int64_t last_asked_ms;
    int64_t next_attempt_ms;
    int64_t expect_groups_until_ms; /* until then, a frame of no known group may be of a new one */
    int64_t backoff_ms;
    int64_t noticed_ms; /* keyd's time on the last notice meant for this member */
    uint64_t attempts;
    bool answered; /* keyd has granted keys since this process began */
    bool asking;
    join_request request;
    join_reply_key reply_key;
    secret_bytes *reply;
    uint16_t pieces;
    ferrule_error denial; /* FERRULE_OK unless keyd has turned this member away */
} member_exchange;

struct ferrule_member {
    identity who;
    char *identity_path;
    char *cache_path;
    crypto_signer signer;
    ferrule_handlers handlers;
    void (*send_key_request)(void *transport, const uint8_t *request, size_t size);
    void *transport;
    int64_t hold_ms;
    int64_t started_ms;
    int64_t next_save_ms;
    int64_t next_sweep_ms;
    uint64_t synced_deliveries;
    bool cache_is_stale;
    bool held_frames_are_new; /* read from disk, and not yet tried */
    uint64_t max_deliveries;

    member_clock clock;
    keychain chain;
    ledger book;
    member_exchange exchange;
    GHashTable *outgoing[FRAME_RESPONSE + 1]; /* sender.c's sessions, by kind and topic */
    unsigned forks;
    GHashTable *incoming; /* receiver.c's sessions */
    uint64_t hash_seed;
    sframe_key trial_key;
    burst_memory *bursts; /* a GRcBox; NULL until one comes */
    GByteArray *plain;
    ferrule_statistics statistics;
};

static inline void member_set_time(ferrule_member *member, int64_t wall_ms)
{
    member_clock *clock = &member->clock;
    /* Threads read the clock before they take their turn, so a slightly old reading is no step. */
    if (wall_ms > clock->wall_ms)
        clock->steady_ms += wall_ms - clock->wall_ms;
    else if (clock->wall_ms - wall_ms < 1000)
        return;
    clock->wall_ms = wall_ms;
}

static inline int64_t member_time(const ferrule_member *member)
{
    return member->clock.steady_ms + member->clock.offset_ms;
}

void member_report(const ferrule_member *member, const ferrule_error *trouble);

/* For an owner that keeps the ledger in its own checkpoints. */
GByteArray *member_export_ledger(ferrule_member *member);
MUST_CHECK bool member_import_ledger(ferrule_member *member, bytes exported);

/* Ready, and not in the middle of changing its own key. */
MUST_CHECK bool member_is_settled(const ferrule_member *member, ferrule_error *error);

/* Whether the member may subscribe to some topic that the filter matches. */
MUST_CHECK bool member_may_subscribe(const ferrule_member *member, const char *filter,
                                     ferrule_error *error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ferrule_member, ferrule_member_free)

/* exchange.c */
void exchange_start(ferrule_member *member);
void exchange_stop(ferrule_member *member);
void exchange_poll(ferrule_member *member);
/* On the word of anyone at all, so each of these asks at most once a second. */
void exchange_want_keys(ferrule_member *member);
void exchange_want_sender(ferrule_member *member, uint32_t sender);

/* renewal.c */
MUST_CHECK bool renewal_load_keys(ferrule_member *member, ferrule_error *error);
MUST_CHECK bool renewal_begin(ferrule_member *member, ferrule_error *error);
MUST_CHECK bool renewal_write_request(ferrule_member *member, bytes_writer *out,
                                      ferrule_error *error);
MUST_CHECK bool renewal_finish(ferrule_member *member, ferrule_error *error);
/* True if another process has put a newer key in the identity file, which is now adopted. */
bool renewal_adopt_newer(ferrule_member *member);

/* sender.c */
void sender_start(ferrule_member *member);
void sender_stop(ferrule_member *member);

/* ferrule_member_seal, for any kind that is counted. Each kind has counters of its own. */
MUST_CHECK size_t sender_seal(ferrule_member *member, frame_kind kind, const char *topic,
                              bytes payload, uint8_t *frame, ferrule_error *error);

/* Seals a publication into `out`, which starts empty. If it could share a signature, and `is_draft`
 * is not NULL, it is left as a draft for frame_sign_drafts. */
MUST_CHECK bool sender_draft(ferrule_member *member, const char *topic, bytes payload,
                             bytes_writer *out, bool *is_draft, ferrule_error *error);

/* What a will was sealed under. When this changes, it is time to seal the will again. */
typedef struct {
    uint32_t group;
    uint32_t generation;
    uint32_t slot;
    uint8_t signing_key[CRYPTO_PUBLIC_SIZE];
} sender_epoch;

sender_epoch sender_epoch_of(const ferrule_member *member, const char *topic);
MUST_CHECK size_t sender_seal_will(ferrule_member *member, const char *topic, bytes payload,
                                   uint8_t *frame, ferrule_error *error);

/* receiver.c */
void receiver_start(ferrule_member *member);

/* Opens a request or a response. Neither is held, nor goes to a handler: `message` lasts until the
 * member next opens a frame. A request is recorded as seen before this returns. A response is not
 * checked for replay, since it names its request. After a refusal, `*hopeful` says whether keyd is
 * being asked for something that may help. */
MUST_CHECK ferrule_reason receiver_open(ferrule_member *member, frame_kind kind, const char *topic,
                                        bytes wire, ferrule_message *message, bool *hopeful);

/* Members of one deployment that run on one thread can verify each burst once between them.
 * `bursts` is from g_rc_box_new0. */
void receiver_share_bursts(ferrule_member *member, burst_memory *bursts);

/* Counts a refusal, and tells the handler. */
void receiver_refuse(ferrule_member *member, const char *topic, ferrule_reason reason);
/* `answered` is the request that keyd has just answered, or NULL. */
void receiver_retry_held(ferrule_member *member, const join_request *answered);
void receiver_expire_held(ferrule_member *member);
void receiver_drop_idle_sessions(ferrule_member *member);

#endif
