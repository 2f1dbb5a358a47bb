/* A request may have to wait twice: for keyd to vouch for its sender, and, once the handler has
 * run, for the key under which to seal the response. */
#include "common/sdk/coap/node.h"
#include "common/sdk/coap/responder.h"

enum { MAX_PEERS = 512, MAX_OBSERVERS = 16384 };

/* A request that has opened. An observer's is kept, and put to the handler at each change. */
typedef struct {
    envelope_request request;
    envelope_request_id id;
    char sender[GRANT_MAX_NAME + 1];
    uint32_t sequence;

    watch *observer;
    char *path;
    GList link;
} petition;

typedef struct {
    inquiry *asked;
    int64_t deadline_ms;
    secret_bytes *reply; /* the response's plaintext; NULL until the request has opened */
    petition opened;
} visit;

struct node_server {
    ferrule_coap *coap;
    responder *desk;
    ferrule_coap_on_request on_request;
    void *context;
    secret_bytes *reply;
    GQueue waiting;        /* of visit */
    GHashTable *observers; /* path -> GQueue of petition */
    GHashTable *changed;   /* paths whose observers have yet to be told */
    bool awaits_key;
};

static bool is_response_code(int code)
{
    return (code / 100 == 2 || code / 100 == 4 || code / 100 == 5) && code % 100 < 32;
}

/* Leaves the response's plaintext in `server->reply`. */
static void consult(node_server *server, const char *path, const petition *opened)
{
    const envelope_request *inner = &opened->request;
    const ferrule_coap_request request = {.method = inner->method,
                                          .path = path,
                                          .query = *inner->query ? inner->query : NULL,
                                          .format = inner->format,
                                          .payload = inner->body.data,
                                          .size = inner->body.size,
                                          .server = *inner->server ? inner->server : NULL,
                                          .sender = opened->sender};
    ferrule_coap_response response = {.code = 404};
    if (inner->method < FERRULE_GET || inner->method > FERRULE_DELETE)
        response.code = 405;
    else
        server->on_request(server->context, &request, &response);
    if (!is_response_code(response.code) || response.size > FERRULE_MAX_PAYLOAD - ENVELOPE_MAX_HEAD)
        response = (ferrule_coap_response){.code = 500};
    g_byte_array_set_size(server->reply, 0);
    envelope_write_response(server->reply,
                            &(envelope_response){(uint8_t)COAP_RESPONSE_CODE(response.code),
                                                 opened->id,
                                                 opened->sequence,
                                                 response.format,
                                                 {response.payload, response.size}});
}

static bool is_success(const secret_bytes *reply)
{
    return packet_is_success(reply->data[0]);
}

static void forget_petition(void *context, void *owner)
{
    node_server *server = context;
    petition *kept = owner;
    GQueue *others = g_hash_table_lookup(server->observers, kept->path);
    g_queue_unlink(others, &kept->link);
    if (others->length == 0)
        g_hash_table_remove(server->observers, kept->path);
    g_free(kept->path);
    g_free(kept);
}

static void keep_petition(node_server *server, const visit *guest)
{
    watch *observer = inquiry_watch(guest->asked);
    if (!observer)
        return;
    if (watch_get_owner(observer))
        forget_petition(server, watch_get_owner(observer));
    petition *kept = g_memdup2(&guest->opened, sizeof *kept);
    kept->request.body = bytes_of_text("");
    kept->observer = observer;
    kept->path = g_strdup(guest->asked->path);
    kept->link = (GList){.data = kept};
    watch_set_owner(observer, kept);
    GQueue *others = g_hash_table_lookup(server->observers, kept->path);
    if (!others)
        g_hash_table_insert(server->observers, g_strdup(kept->path), others = g_queue_new());
    g_queue_push_tail_link(others, &kept->link);
}

/* These two return false if the visit is to wait. */

static bool respond(node_server *server, const visit *guest, const secret_bytes *reply,
                    bool may_wait)
{
    inquiry *asked = guest->asked;
    ferrule_error error;
    bytes frame =
        node_seal(server->coap, FRAME_RESPONSE, asked->path, bytes_of_array(reply), &error);
    if (!frame.size && error.status == FERRULE_UNREACHABLE && may_wait)
        return false;
    if (!frame.size) {
        member_report(server->coap->member, &error);
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_INTERNAL_ERROR,
                                           "the server has no key with which to respond"));
        return true;
    }
    const envelope_request *inner = &guest->opened.request;
    if (asked->observe && inner->observe && inner->method == FERRULE_GET && is_success(reply))
        keep_petition(server, guest);
    bool fetches = asked->method == COAP_REQUEST_CODE_FETCH;
    inquiry_answer(
        asked, (answer){.code = fetches ? COAP_RESPONSE_CODE_CONTENT : COAP_RESPONSE_CODE_CHANGED,
                        .payload = frame});
    return true;
}

static const char *find_fault(const node_server *server, const ferrule_message *message,
                              envelope_request *request)
{
    const ferrule_member *member = server->coap->member;
    if (!envelope_read_request((bytes){message->payload, message->size}, request))
        return ferrule_reason_text(FERRULE_MALFORMED);
    if (*request->server && strcmp(request->server, member->who.name) != 0)
        return "it is meant for another server";
    return keychain_group_covering(&member->chain, message->topic)->rights.publish
               ? NULL
               : "the server may not publish to this group, and so cannot respond";
}

static bool receive(node_server *server, visit *guest, bool may_wait)
{
    ferrule_member *member = server->coap->member;
    inquiry *asked = guest->asked;
    ferrule_message message;
    bool hopeful;
    member_set_time(member, clock_wall_ms());
    ferrule_reason reason =
        receiver_open(member, FRAME_REQUEST, asked->path, asked->payload, &message, &hopeful);
    if (reason != FERRULE_ACCEPTED && hopeful && may_wait)
        return false;
    if (reason != FERRULE_ACCEPTED)
        receiver_refuse(member, asked->path, reason);
    petition *opened = &guest->opened;
    const char *fault = reason == FERRULE_ACCEPTED ? find_fault(server, &message, &opened->request)
                                                   : ferrule_reason_text(reason);
    if (fault) {
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_UNAUTHORIZED, fault));
        return true;
    }
    opened->id = (envelope_request_id){message.id.sender, message.id.counter, message.id.key};
    g_strlcpy(opened->sender, message.sender, sizeof opened->sender);
    consult(server, asked->path, opened);
    if (respond(server, guest, server->reply, true))
        return true;
    guest->reply = buffer_copy(bytes_of_array(server->reply));
    guest->deadline_ms = clock_steady_ms() + NODE_KEY_WAIT_MS;
    return false;
}

static void visit_free(visit *guest)
{
    g_clear_pointer(&guest->reply, secret_bytes_free);
    g_free(guest);
}

static void on_inquiry(void *context, inquiry *asked)
{
    node_server *server = context;
    visit guest = {.asked = asked};
    if (receive(server, &guest, true))
        return;
    visit *waiting = g_memdup2(&guest, sizeof guest);
    waiting->deadline_ms = clock_steady_ms() + NODE_KEY_WAIT_MS;
    if ((waiting->asked = inquiry_keep(asked)))
        g_queue_push_tail(&server->waiting, waiting);
    else
        visit_free(waiting);
}

static bool try_again(node_server *server, visit *guest, int64_t now_ms)
{
    bool may_wait = now_ms < guest->deadline_ms;
    if (!guest->reply)
        return receive(server, guest, may_wait);
    if (guest->opened.request.observe) /* its state may have changed while it waited */
        g_hash_table_add(server->changed, g_strdup(guest->asked->path));
    return respond(server, guest, guest->reply, may_wait);
}

void node_server_retry(ferrule_coap *coap, int64_t now_ms)
{
    node_server *server = coap->server;
    if (!server)
        return;
    server->awaits_key = false;
    for (guint left = server->waiting.length; left > 0; left--) {
        visit *guest = g_queue_pop_head(&server->waiting);
        if (try_again(server, guest, now_ms))
            visit_free(guest);
        else
            g_queue_push_tail(&server->waiting, guest);
    }
}

/* False if there is no key for now. */
static bool tell_observers(node_server *server, const char *path)
{
    const GQueue *all = g_hash_table_lookup(server->observers, path);
    for (const GList *link = all ? all->head : NULL; link; link = link->next) {
        petition *kept = link->data;
        ferrule_error error;
        kept->sequence++;
        consult(server, path, kept);
        bytes frame =
            node_seal(server->coap, FRAME_RESPONSE, path, bytes_of_array(server->reply), &error);
        if (!frame.size && error.status == FERRULE_UNREACHABLE)
            return false;
        watch_notify(kept->observer,
                     (answer){.code = frame.size ? COAP_RESPONSE_CODE_CONTENT
                                                 : COAP_RESPONSE_CODE_INTERNAL_ERROR,
                              .payload = frame});
        if (!is_success(server->reply))
            watch_end(kept->observer);
    }
    return true;
}

/* The handler may note further changes meanwhile, which wait for the next turn. */
static void tell_of_changes(node_server *server)
{
    if (server->awaits_key || g_hash_table_size(server->changed) == 0)
        return;
    g_autofree char **paths = (char **)g_hash_table_get_keys_as_array(server->changed, NULL);
    g_hash_table_steal_all(server->changed);
    for (char **path = paths; *path; path++) {
        if (tell_observers(server, *path)) {
            g_free(*path);
        } else {
            server->awaits_key = true;
            g_hash_table_add(server->changed, *path);
        }
    }
}

void node_server_attend(ferrule_coap *coap, int64_t now_ms)
{
    if (!coap->server)
        return;
    responder_attend(coap->server->desk, now_ms);
    tell_of_changes(coap->server);
}

void ferrule_coap_notify(ferrule_coap *coap, const char *path)
{
    node_server *server = coap->server;
    if (!server || !g_hash_table_contains(server->observers, path))
        return;
    g_hash_table_add(server->changed, g_strdup(path));
    if (coap->in_handler)
        return;
    coap->in_handler = true;
    node_server_attend(coap, clock_steady_ms());
    coap->in_handler = false;
}

bool node_server_start(ferrule_coap *coap, const ferrule_coap_options *options,
                       ferrule_error *error)
{
    if (!options->on_request)
        return error_set(error, FERRULE_INVALID, "a server needs the option on_request");
    node_server *server = coap->server = g_new(node_server, 1);
    const responder_options desk = {.on_request = on_inquiry,
                                    .on_watch_end = forget_petition,
                                    .context = server,
                                    .max_peers = MAX_PEERS,
                                    .max_observers = MAX_OBSERVERS};
    *server = (node_server){
        .coap = coap,
        .desk = responder_new(coap->post, &desk),
        .on_request = options->on_request,
        .context = options->handlers.context,
        .reply = secret_bytes_new(0),
        .observers =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free),
        .changed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    if (station_check_login(&coap->login, "", NULL) &&
        !station_add_login(coap->post, &coap->login, error))
        return false;
    for (const char *const *url = options->listen; *url; url++)
        if (!station_listen(coap->post, *url, error))
            return false;
    return true;
}

void node_server_stop(ferrule_coap *coap)
{
    g_autofree node_server *server = g_steal_pointer(&coap->server);
    if (!server)
        return;
    for (visit *guest; (guest = g_queue_pop_head(&server->waiting)); visit_free(guest))
        inquiry_answer(guest->asked, answer_error(COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE,
                                                  "the server is stopping"));
    responder_free(server->desk);
    g_hash_table_unref(server->observers);
    g_hash_table_unref(server->changed);
    secret_bytes_free(server->reply);
}
