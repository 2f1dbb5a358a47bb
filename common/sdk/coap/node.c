#include "common/sdk/coap/node.h"

enum { DEFAULT_TIMEOUT_MS = 30 * 1000, TICK_MS = 100 };

/* Callers come last, so that what the others have asked is sent. Returns when to come again. */
static int64_t attend(ferrule_coap *coap)
{
    int64_t now_ms = clock_steady_ms();
    node_keys_attend(coap);
    if (now_ms >= coap->next_tick_ms || coap->keys_changed) {
        coap->next_tick_ms = now_ms + TICK_MS;
        coap->keys_changed = false;
        ferrule_member_tick(coap->member, clock_wall_ms());
        node_topics_attend(coap, now_ms);
        node_client_attend(coap, now_ms);
        node_server_retry(coap, now_ms);
    }
    node_server_attend(coap, now_ms);
    int64_t next_ms = coap->next_tick_ms;
    for (guint i = 0; i < coap->callers->len; i++) {
        int64_t due_ms = caller_attend(coap->callers->pdata[i], now_ms);
        next_ms = MIN(next_ms, due_ms);
    }
    return next_ms - now_ms;
}

static void take_turn(ferrule_coap *coap, uint32_t wait_ms)
{
    coap->in_handler = true;
    int64_t until_due_ms = attend(coap);
    station_turn(coap->post, (int)CLAMP(until_due_ms, 0, wait_ms));
    attend(coap);
    coap->in_handler = false;
}

void node_send_now(ferrule_coap *coap, caller *line)
{
    if (coap->in_handler)
        return;
    coap->in_handler = true;
    caller_attend(line, clock_steady_ms());
    coap->in_handler = false;
}

bool node_may_wait(const ferrule_coap *coap, ferrule_error *error)
{
    return !coap->in_handler ||
           error_set(error, FERRULE_INVALID,
                     "a handler cannot wait for the network; make this call after it returns");
}

bool node_wait(ferrule_coap *coap, ferrule_error *error)
{
    if (!node_may_wait(coap, error))
        return false;
    take_turn(coap, TICK_MS);
    return true;
}

bool ferrule_coap_run(ferrule_coap *coap, uint32_t wait_ms, ferrule_error *error)
{
    if (!node_may_wait(coap, error))
        return false;
    take_turn(coap, wait_ms);
    return coap->member->exchange.denial.status == FERRULE_OK ||
           ferrule_member_ready(coap->member, error);
}

int ferrule_coap_descriptor(const ferrule_coap *coap)
{
    return station_descriptor(coap->post);
}

int64_t node_retry_time(void)
{
    return clock_steady_ms() + g_random_int_range(NODE_RETRY_MS, 2 * NODE_RETRY_MS);
}

static caller *find_caller(const ferrule_coap *coap, const char *origin)
{
    for (guint i = 0; i < coap->callers->len; i++)
        if (strcmp(caller_origin(coap->callers->pdata[i]), origin) == 0)
            return coap->callers->pdata[i];
    return NULL;
}

caller *node_caller(ferrule_coap *coap, const char *url, ferrule_error *error)
{
    if (!url && !coap->edge)
        error_format(error, FERRULE_INVALID,
                     "the identity of %s names no coap-edge; give its URL, with --edge or the "
                     "option `edge`",
                     coap->member->who.name);
    if (!url)
        return coap->edge;
    g_auto(locator) place = {0};
    caller *line = find_caller(coap, url);
    if (line || !locator_parse_origin(url, &place, error) ||
        (line = find_caller(coap, place.origin)))
        return line;
    const caller_options options = {url, coap->login, coap->window, coap->timeout_ms};
    if ((line = caller_new(coap->post, &options, error)))
        g_ptr_array_add(coap->callers, line);
    return line;
}

bool node_check_path(const char *path, ferrule_error *error)
{
    return packet_path_fits(path) ||
           error_set(
               error, FERRULE_INVALID,
               "\"%.60s...\" has a level of over %d bytes, which CoAP cannot carry; shorten it",
               path, PACKET_MAX_SEGMENT);
}

bytes node_seal(ferrule_coap *coap, frame_kind kind, const char *topic, bytes plain,
                ferrule_error *error)
{
    size_t room = MIN(plain.size, FERRULE_MAX_PAYLOAD) + FERRULE_MAX_OVERHEAD;
    uint8_t *frame = g_byte_array_set_size(coap->frame, (guint)room)->data;
    member_set_time(coap->member, clock_wall_ms());
    return (bytes){frame, sender_seal(coap->member, kind, topic, plain, frame, error)};
}

bytes node_seal_patiently(ferrule_coap *coap, frame_kind kind, const char *topic, bytes plain,
                          ferrule_error *error)
{
    /* What arrived while the program was busy may be word of a new key. */
    if (clock_steady_ms() > coap->next_tick_ms && !coap->in_handler)
        take_turn(coap, 0);
    for (int64_t deadline_ms = clock_steady_ms() + coap->timeout_ms;;) {
        bytes frame = node_seal(coap, kind, topic, plain, error);
        if (frame.size || error->status != FERRULE_UNREACHABLE ||
            clock_steady_ms() >= deadline_ms || !node_wait(coap, NULL))
            return frame;
    }
}

/* A member keeps its record of frames on disk only if it has a handler for them. */
static void ignore_message(void *context G_GNUC_UNUSED,
                           const ferrule_message *message G_GNUC_UNUSED)
{
}

static bool make_member(ferrule_coap *coap, const char *identity_path,
                        const ferrule_coap_options *options, ferrule_error *error)
{
    ferrule_member_options member = {.handlers = options->handlers,
                                     .send_key_request = node_keys_send,
                                     .transport = coap,
                                     .state_directory = options->state_directory,
                                     .consumer = options->consumer};
    if (options->listen && !member.handlers.on_message)
        member.handlers.on_message = ignore_message;
    if (!(coap->member = ferrule_member_new(identity_path, &member, clock_wall_ms(), error)))
        return false;
    if (options->max_messages)
        coap->member->max_deliveries = options->max_messages;
    const identity_broker *own = &coap->member->who.broker;
    bool given = options->username || options->password;
    coap->login = (station_login){g_strdup(options->username ? options->username : own->username),
                                  g_strdup(given ? options->password : own->password)};
    const char *edge = options->edge ? options->edge : own->coap;
    return !edge || (coap->edge = node_caller(coap, edge, error));
}

ferrule_coap *ferrule_coap_open(const char *identity_path, const ferrule_coap_options *options,
                                ferrule_error *error)
{
    const ferrule_coap_options defaults = {0};
    ferrule_error ignored;
    options = options ? options : &defaults;
    error = error ? error : &ignored;
    if (options->window > CALLER_MAX_WINDOW) {
        error_format(error, FERRULE_INVALID, "the window is from 1 to %d", CALLER_MAX_WINDOW);
        return NULL;
    }
    g_autoptr(ferrule_coap) coap = g_new(ferrule_coap, 1);
    *coap = (ferrule_coap){
        .window = options->window,
        .timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS,
        .callers = g_ptr_array_new_with_free_func((GDestroyNotify)caller_free),
        .feeds = g_ptr_array_new_with_free_func(node_topics_free_feed),
        .errands = g_ptr_array_new_with_free_func(node_client_free_errand),
        .frame = g_byte_array_new(),
        .subscribes = options->handlers.on_message != NULL,
    };
    bool opened = (coap->post = station_new(error)) &&
                  make_member(coap, identity_path, options, error) &&
                  node_keys_start(coap, options->keys_over_mqtt || !coap->edge, error) &&
                  node_keys_await(coap, error) &&
                  (!options->listen || node_server_start(coap, options, error));
    return opened ? g_steal_pointer(&coap) : NULL;
}

void ferrule_coap_forget(ferrule_coap *coap, const char *path)
{
    node_topics_forget(coap, path);
    node_client_forget(coap, path);
}

ferrule_statistics ferrule_coap_statistics(const ferrule_coap *coap)
{
    return ferrule_member_statistics(coap->member);
}

void ferrule_coap_close(ferrule_coap *coap)
{
    if (!coap)
        return;
    ferrule_error error;
    if (coap->unconfirmed && !ferrule_coap_flush(coap, &error))
        member_report(coap->member, &error);
    node_server_stop(coap);
    g_ptr_array_unref(coap->errands);
    g_ptr_array_unref(coap->feeds);
    node_keys_stop(coap);
    g_ptr_array_unref(coap->callers);
    station_free(coap->post);
    ferrule_member_free(coap->member);
    g_byte_array_unref(coap->frame);
    g_free(coap->login.username);
    g_free(coap->login.password);
    g_free(coap);
}
