/* An errand is one request, or one observation, which is a new request each time that it is made
 * again. A response counts only if it names the latest request and follows the responses so far. */
#include "common/sdk/coap/node.h"

typedef struct {
    ferrule_coap *coap;
    caller *line;
    char *path;
    envelope_request request; /* less its body */
    secret_bytes *plain;
    ferrule_coap_on_response on_response;
    void *context;

    call *exchange;
    envelope_request_id id;
    uint64_t next_sequence;
    GByteArray *held; /* a response that is waiting for keyd */
    int64_t held_until_ms;
    uint8_t last_digest[CRYPTO_DIGEST_SIZE];
    int64_t due_ms;

    bool answered, over;
    bool awaited; /* by the call that began it, which then frees it or lets it be freed */
    ferrule_error failure;
} errand;

void node_client_free_errand(void *data)
{
    errand *job = data;
    call_cancel(job->exchange);
    g_clear_pointer(&job->held, g_byte_array_unref);
    secret_bytes_free(job->plain);
    g_free(job->path);
    g_free(job);
}

/* An observation that has begun outlasts any failure. */
static void fail(errand *job, const ferrule_error *failure)
{
    if (job->answered && job->failure.status == FERRULE_OK)
        member_report(job->coap->member, failure);
    job->failure = *failure;
    job->over |= !job->answered;
    job->due_ms = node_retry_time();
}

static void refuse(errand *job, ferrule_reason reason, const char *why)
{
    ferrule_error failure;
    receiver_refuse(job->coap->member, job->path, reason);
    error_format(&failure, FERRULE_DENIED, "the response from %s/%.100s was refused: %s",
                 caller_origin(job->line), job->path, why);
    fail(job, &failure);
}

/* Making an observation again brings the state again, which is no news unless it has changed. */
static bool is_same_state(errand *job, const envelope_response *response)
{
    uint8_t digest[CRYPTO_DIGEST_SIZE];
    crypto_digest(digest, (bytes[]){{&response->code, 1}, response->body}, 2);
    bool same = job->answered && response->sequence == 0 &&
                memcmp(digest, job->last_digest, sizeof digest) == 0;
    memcpy(job->last_digest, digest, sizeof digest);
    return same;
}

static void deliver(errand *job, const envelope_response *response, const char *sender)
{
    bool is_news = !job->request.observe || !is_same_state(job, response);
    job->next_sequence = (uint64_t)response->sequence + 1;
    job->answered = true;
    job->failure.status = FERRULE_OK;
    job->due_ms = clock_steady_ms() + NODE_RENEW_MS;
    job->over = !job->request.observe || !packet_is_success(response->code);
    if (is_news)
        job->on_response(job->context, &(ferrule_coap_response){
                                           packet_code_number(response->code), response->format,
                                           response->body.data, response->body.size, sender});
}

static void check_binding(errand *job, const ferrule_message *message)
{
    envelope_response response;
    const char *server = job->request.server;
    if (!envelope_read_response((bytes){message->payload, message->size}, &response))
        refuse(job, FERRULE_MALFORMED, ferrule_reason_text(FERRULE_MALFORMED));
    else if (*server && strcmp(server, message->sender) != 0)
        refuse(job, FERRULE_UNKNOWN_SENDER, "it is not from the server that was named");
    else if (memcmp(&response.request, &job->id, sizeof job->id) == 0 &&
             response.sequence >= job->next_sequence)
        deliver(job, &response, message->sender);
    else if (!job->answered) /* afterwards, it is only a notification that was overtaken */
        refuse(job, FERRULE_REPLAYED, "it answers another request");
}

/* False if it is to wait for keyd. */
static bool open_response(errand *job, bytes frame, bool may_wait)
{
    ferrule_message message;
    bool hopeful;
    member_set_time(job->coap->member, clock_wall_ms());
    ferrule_reason reason =
        receiver_open(job->coap->member, FRAME_RESPONSE, job->path, frame, &message, &hopeful);
    if (reason == FERRULE_ACCEPTED)
        check_binding(job, &message);
    else if (hopeful && may_wait)
        return false;
    else
        refuse(job, reason, ferrule_reason_text(reason));
    return true;
}

static void on_outcome(void *context, const outcome *result)
{
    errand *job = context;
    if (!result->continues)
        job->exchange = NULL;
    if (job->over)
        return;
    if (result->failure) {
        fail(job, result->failure);
    } else if (!open_response(job, result->payload, true)) {
        if (job->held)
            g_byte_array_unref(job->held);
        else
            job->held_until_ms = clock_steady_ms() + NODE_KEY_WAIT_MS;
        job->held = buffer_copy(result->payload);
    }
}

static void send_request(errand *job, bytes frame)
{
    frame_view view;
    if (frame_parse(frame, &view) != FERRULE_ACCEPTED)
        g_assert_not_reached();
    job->id = (envelope_request_id){view.header.sender, view.header.counter, view.header.key_id};
    job->next_sequence = 0;
    job->due_ms = CLOCK_NEVER;
    /* As in RFC 8613, section 4.2: the method on the outside says only whether it is observed. */
    const question asked = {.method = job->request.observe ? COAP_REQUEST_CODE_FETCH
                                                           : COAP_REQUEST_CODE_POST,
                            .path = job->path,
                            .payload = frame,
                            .observe = job->request.observe};
    if (job->exchange)
        call_renew(job->exchange, &asked);
    else
        job->exchange = caller_ask(job->line, &asked, on_outcome, job);
}

static void renew(errand *job)
{
    ferrule_error failure;
    bytes frame =
        node_seal(job->coap, FRAME_REQUEST, job->path, bytes_of_array(job->plain), &failure);
    if (frame.size)
        send_request(job, frame);
    else
        fail(job, &failure);
}

void node_client_attend(ferrule_coap *coap, int64_t now_ms)
{
    for (guint i = coap->errands->len; i-- > 0;) {
        errand *job = coap->errands->pdata[i];
        if (job->over) {
            if (!job->awaited)
                g_ptr_array_remove_index_fast(coap->errands, i);
        } else if (job->held) {
            if (open_response(job, bytes_of_array(job->held), now_ms < job->held_until_ms))
                g_clear_pointer(&job->held, g_byte_array_unref);
        } else if (now_ms >= job->due_ms) {
            renew(job);
        }
    }
}

void node_client_forget(ferrule_coap *coap, const char *path)
{
    for (guint i = 0; i < coap->errands->len; i++) {
        errand *job = coap->errands->pdata[i];
        job->over |= job->answered && strcmp(job->path, path) == 0;
    }
}

static bool describe(const ferrule_coap_request *request, bool observe, envelope_request *envelope,
                     ferrule_error *error)
{
    *envelope = (envelope_request){.method = (uint8_t)request->method,
                                   .observe = observe,
                                   .format = request->format,
                                   .body = {request->payload, request->size}};
    if (request->method < FERRULE_GET || request->method > (observe ? FERRULE_GET : FERRULE_DELETE))
        return error_set(error, FERRULE_INVALID,
                         "a method is GET, POST, PUT or DELETE, and only GET can be observed");
    if (request->size > FERRULE_MAX_PAYLOAD - ENVELOPE_MAX_HEAD)
        return error_set(error, FERRULE_INVALID,
                         "a payload of %zu bytes is over the limit of %d; split it", request->size,
                         FERRULE_MAX_PAYLOAD - ENVELOPE_MAX_HEAD);
    if (request->server && !identity_name_is_valid(request->server))
        return error_set(error, FERRULE_INVALID, "\"%.80s\" is not a member's name",
                         request->server);
    g_strlcpy(envelope->server, request->server ? request->server : "", sizeof envelope->server);
    return g_strlcpy(envelope->query, request->query ? request->query : "",
                     sizeof envelope->query) < sizeof envelope->query ||
           error_set(error, FERRULE_INVALID, "a query is at most %d bytes; use the payload",
                     ENVELOPE_MAX_QUERY);
}

static bool await_first_response(errand *job, ferrule_error *error)
{
    ferrule_coap *coap = job->coap;
    bytes frame =
        node_seal_patiently(coap, FRAME_REQUEST, job->path, bytes_of_array(job->plain), error);
    if (!frame.size || !member_may_subscribe(coap->member, job->path, error))
        return false;
    send_request(job, frame);
    while (!job->answered && !job->over)
        if (!node_wait(coap, error))
            return false;
    return job->answered || error_set(error, job->failure.status, "%s", job->failure.message);
}

static bool run_errand(const errand *plan, const char *url, const ferrule_coap_request *request,
                       ferrule_error *error)
{
    ferrule_coap *coap = plan->coap;
    ferrule_error ignored;
    error = error ? error : &ignored;
    errand *job = g_memdup2(plan, sizeof *plan);
    job->path = g_strdup(request->path ? request->path : "");
    job->plain = secret_bytes_new(0);
    job->awaited = true;
    job->due_ms = CLOCK_NEVER;
    g_ptr_array_add(coap->errands, job);
    bool answered = node_may_wait(coap, error) && node_check_path(job->path, error) &&
                    describe(request, plan->request.observe, &job->request, error) &&
                    (job->line = node_caller(coap, url, error));
    if (answered) {
        envelope_write_request(job->plain, &job->request);
        answered = await_first_response(job, error);
    }
    job->awaited = false;
    if (!answered || job->over)
        g_ptr_array_remove_fast(coap->errands, job);
    return answered;
}

bool ferrule_coap_send(ferrule_coap *coap, const char *url, const ferrule_coap_request *request,
                       ferrule_coap_on_response on_response, void *context, ferrule_error *error)
{
    const errand plan = {.coap = coap, .on_response = on_response, .context = context};
    return run_errand(&plan, url, request, error);
}

bool ferrule_coap_observe(ferrule_coap *coap, const char *url, const ferrule_coap_request *request,
                          ferrule_coap_on_response on_response, void *context, ferrule_error *error)
{
    const errand plan = {
        .coap = coap, .request.observe = true, .on_response = on_response, .context = context};
    return run_errand(&plan, url, request, error);
}
