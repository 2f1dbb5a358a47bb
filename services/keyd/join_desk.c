#include "common/runtime/refusals.h"
#include "common/sdk/core/topic.h"
#include "services/keyd/desk.h"

enum {
    BATCH = 512,
    /* Past this, a request would wait longer than its member does. It is told when to come back. */
    MAX_WAITING = 4096,
    JOINS_PER_MILLISECOND = 4,
    DAY_MS = 24 * 60 * 60 * 1000,
};

typedef struct {
    natsMsg *request;
    gate_pass pass;
    bool may_record_denial;
    grant_status status;
    pb_key_delivery *reply; /* NULL if it is to wait for a rekey */
} applicant;

struct join_desk {
    replica *copy;
    gate *door;
    GQueue waiting;      /* of natsMsg */
    GPtrArray *admitted; /* of applicant */
    secret_bytes *scratch;
    desk_allowance denials;
    GHashTable *last_denials; /* member -> the day and status of its last on record */
    int64_t turned_away;      /* of late; it spreads their return */
    pb_refusals *refusals;
    metric *verdicts[GATE_VERDICT_COUNT], *grants, *denied, *deferred;
};

static void applicant_free(void *data)
{
    applicant *one = data;
    if (!one)
        return;
    natsMsg_Destroy(one->request);
    message_free(one->reply);
    crypto_wipe(one, sizeof *one);
    g_free(one);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(applicant, applicant_free)

join_desk *join_desk_new(replica *copy, metrics *registry)
{
    join_desk *desk = g_new(join_desk, 1);
    *desk = (join_desk){
        .copy = copy,
        .door = gate_new(copy->ring, clock_wall_ms()),
        .last_denials = g_hash_table_new(NULL, NULL),
        .admitted = g_ptr_array_new_with_free_func(applicant_free),
        .scratch = secret_bytes_new(GRANT_HEAD_SIZE + GRANTER_MAX_RECORDS),
        .grants =
            metrics_get(registry, "ferrule_keyd_grants_total", "Requests that were granted.", NULL),
        .denied = metrics_get(registry, "ferrule_keyd_denials_total",
                              "Authentic requests that were denied.", NULL),
        .deferred = metrics_get(registry, "ferrule_keyd_deferrals_total",
                                "Requests told to come back later.", NULL),
    };
    for (gate_verdict verdict = 0; verdict < GATE_VERDICT_COUNT; verdict++)
        desk->verdicts[verdict] = metrics_get(registry, "ferrule_keyd_requests_total",
                                              "Members' requests, by what the gate found.",
                                              "verdict", gate_verdict_name(verdict), NULL);
    return desk;
}

void join_desk_drop_all(join_desk *desk)
{
    g_queue_clear_full(&desk->waiting, (GDestroyNotify)natsMsg_Destroy);
    g_ptr_array_set_size(desk->admitted, 0);
}

void join_desk_free(join_desk *desk)
{
    if (!desk)
        return;
    join_desk_drop_all(desk);
    g_ptr_array_unref(desk->admitted);
    g_hash_table_unref(desk->last_denials);
    secret_bytes_free(desk->scratch);
    message_free(desk->refusals);
    gate_free(desk->door);
    g_free(desk);
}

/* The scratch buffer has the records already, after room for the head. */
static pb_key_delivery *seal_reply(join_desk *desk, const gate_pass *pass, grant_head head,
                                   size_t records_size)
{
    bytes_writer out = {.data = desk->scratch->data, .capacity = GRANT_HEAD_SIZE};
    gate_stamp(desk->door, pass, clock_wall_ms(), &head);
    grant_write_head(&out, &head);
    pb_key_delivery *reply = gate_seal_reply(pass, (bytes){out.data, out.size + records_size});
    crypto_wipe(out.data, out.size + records_size);
    return reply;
}

static void send_reply(const join_desk *desk, applicant *one)
{
    pb_key_deliveries all = pb_key_deliveries_empty();
    all.n_deliveries = 1;
    all.deliveries = &one->reply;
    bus_publish(desk->copy->link, natsMsg_GetReply(one->request), NULL, &all);
}

static void note_refusal(join_desk *desk, uint32_t number, const char *reason)
{
    const pb_member *member = roster_member(desk->copy->state, number);
    refusals_note(&desk->refusals, true, TOPIC_KEY_REQUEST, member ? member->name : NULL, reason);
}

/* Takes the request. `wait_ms` is 0 unless keyd is too busy to do more than say so. */
static void admit(join_desk *desk, natsMsg *request, uint32_t wait_ms)
{
    g_autoptr(applicant) one = g_new0(applicant, 1);
    one->request = request;
    g_autoptr(pb_key_request) wrapper = pb_key_request_unpack(bus_data(request));
    gate_verdict verdict =
        wrapper ? gate_admit(desk->door, desk->copy->state, bytes_of_field(wrapper->request),
                             clock_wall_ms(), &one->pass)
                : GATE_MALFORMED;
    ++*desk->verdicts[verdict];
    if (wrapper && verdict >= GATE_MALFORMED && verdict != GATE_REPLAYED)
        note_refusal(desk, join_claimed_member(bytes_of_field(wrapper->request)),
                     gate_verdict_name(verdict));
    if (verdict >= GATE_MALFORMED)
        return;
    if (verdict != GATE_CHALLENGED && !wait_ms) {
        g_ptr_array_add(desk->admitted, g_steal_pointer(&one));
        return;
    }
    *desk->deferred += wait_ms > 0;
    one->reply = seal_reply(
        desk, &one->pass,
        (grant_head){.status = wait_ms ? GRANT_BUSY : GRANT_CHALLENGE, .wait_ms = wait_ms}, 0);
    send_reply(desk, one);
}

void join_desk_enqueue(join_desk *desk, natsMsg *request)
{
    if (desk->waiting.length < MAX_WAITING) {
        g_queue_push_tail(&desk->waiting, request);
        return;
    }
    gint32 spread_ms =
        (gint32)MIN((MAX_WAITING + desk->turned_away) / JOINS_PER_MILLISECOND, 60 * 1000);
    desk->turned_away++;
    admit(desk, request, (uint32_t)(spread_ms / 2 + g_random_int_range(0, spread_ms)));
}

bool join_desk_has_work(const join_desk *desk)
{
    return desk->waiting.length || desk->admitted->len;
}

bool join_desk_has_backlog(const join_desk *desk)
{
    return desk->waiting.length;
}

/* A revoked device may knock every minute for years. Once a day is on record. */
static bool is_worth_recording(join_desk *desk, const applicant *one, int64_t now_ms)
{
    void *member = GUINT_TO_POINTER(one->pass.request.member);
    void *occasion = GSIZE_TO_POINTER((gsize)(now_ms / DAY_MS) << 8 | one->status);
    if (g_hash_table_lookup(desk->last_denials, member) == occasion ||
        !desk_may_record(&desk->denials, now_ms))
        return false;
    g_hash_table_insert(desk->last_denials, member, occasion);
    return true;
}

static void record_denial(join_desk *desk, const policy *rules, applicant *one)
{
    static const char *const causes[] = {
        [GRANT_REVOKED] = "it is revoked",
        [GRANT_SUPERSEDED] = "it used an old key or a used token",
        [GRANT_EXPIRED] = "its token or certificate has expired",
        [GRANT_UNTRUSTED] = "its certificate is not trusted",
    };
    const pb_member *member = roster_member(rules->state, one->pass.request.member);
    if (!member || !(one->may_record_denial || is_worth_recording(desk, one, rules->now_ms)))
        return;
    one->may_record_denial = true;
    bool joins = one->pass.request.operation != JOIN_SET_KEY;
    audit_append(rules->state,
                 (audit_event){rules->now_ms, member->name, joins ? "member.join" : "member.enrol",
                               member->name, causes[one->status], AUDIT_DENIED});
}

static replica_decision answer_all(const policy *rules, void *context)
{
    join_desk *desk = context;
    replica_decision decision = REPLICA_COMMIT_IF_CHANGED;
    for (guint i = 0; i < desk->admitted->len; i++) {
        applicant *one = desk->admitted->pdata[i];
        g_clear_pointer(&one->reply, message_free);
        if (granter_must_wait(rules, &one->pass))
            continue;
        grant_head head;
        bytes_writer records = {.data = desk->scratch->data + GRANT_HEAD_SIZE,
                                .capacity = GRANTER_MAX_RECORDS};
        granter_answer(desk->copy->issuer, rules, &one->pass, &head, &records);
        if (records.failed) {
            log_error("a member is in more groups than one reply can carry", "member",
                      LOG_NUMBER(one->pass.request.member));
            head = (grant_head){.status = GRANT_BUSY, .wait_ms = 60 * 1000};
        }
        one->status = head.status;
        one->reply = seal_reply(desk, &one->pass, head, records.failed ? 0 : records.size);
        if (head.status >= GRANT_REVOKED)
            record_denial(desk, rules, one);
        decision = REPLICA_COMMIT;
    }
    return decision;
}

bool join_desk_serve(join_desk *desk, ferrule_error *error)
{
    for (int taken = 0; taken < BATCH && desk->waiting.length; taken++)
        admit(desk, g_queue_pop_head(&desk->waiting), 0);
    if (!replica_transact(desk->copy, answer_all, desk, error))
        return false;

    guint kept = 0;
    for (guint i = 0; i < desk->admitted->len; i++) {
        g_autoptr(applicant) one = g_steal_pointer(&desk->admitted->pdata[i]);
        if (!one->reply) {
            desk->admitted->pdata[kept++] = g_steal_pointer(&one);
            continue;
        }
        send_reply(desk, one);
        if (one->status >= GRANT_REVOKED)
            note_refusal(desk, one->pass.request.member, "denied");
        desk->turned_away -= desk->turned_away > 0;
        ++*(one->status == GRANT_DONE   ? desk->grants
            : one->status == GRANT_BUSY ? desk->deferred
                                        : desk->denied);
    }
    g_ptr_array_set_size(desk->admitted, (gint)kept);
    refusals_send(&desk->refusals, desk->copy->link);
    return true;
}
