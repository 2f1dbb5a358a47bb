/* The inside of a ferrule_coap, which joins a member to callers and a responder:
 *
 *     node.c          its life and its turns
 *     node_keys.c     key messages, through the edge or a broker
 *     node_topics.c   publishing and subscribing
 *     node_client.c   sealed requests
 *     node_server.c   sealed responses
 */
#ifndef SDK_NODE_H
#define SDK_NODE_H

#include <ferrule/coap.h>

#include "common/sdk/coap/caller.h"
#include "common/sdk/coap/envelope.h"
#include "common/sdk/member/member.h"

enum {
    NODE_RENEW_MS = 30 * 1000,   /* an observation this quiet is made again, in case it was lost */
    NODE_RETRY_MS = 1000,        /* and one that failed, after this and up to twice this */
    NODE_KEY_WAIT_MS = 8 * 1000, /* for what keyd must supply before a frame can be opened */
};

typedef struct node_keys node_keys;
typedef struct node_server node_server;

struct ferrule_coap {
    ferrule_member *member;
    station *post;
    station_login login;
    uint32_t window, timeout_ms;
    GPtrArray *callers;
    caller *edge; /* or NULL */
    node_keys *keys;
    node_server *server; /* or NULL */
    GPtrArray *feeds, *errands;

    bool in_handler;
    bool keys_changed;
    int64_t next_tick_ms;
    GByteArray *frame;

    bool subscribes;
    uint32_t unconfirmed;
    ferrule_error publish_failure;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ferrule_coap, ferrule_coap_close)

/* node.c */

/* Takes one turn, or says that a handler cannot. */
MUST_CHECK bool node_wait(ferrule_coap *coap, ferrule_error *error);
MUST_CHECK bool node_may_wait(const ferrule_coap *coap, ferrule_error *error);

/* Sends what has just been asked, without waiting for a turn. */
void node_send_now(ferrule_coap *coap, caller *line);

/* For a URL; or, with NULL, for the edge. */
MUST_CHECK caller *node_caller(ferrule_coap *coap, const char *url, ferrule_error *error);
MUST_CHECK bool node_check_path(const char *path, ferrule_error *error);

/* The frame lasts until the next is sealed. It is empty on failure. */
MUST_CHECK bytes node_seal(ferrule_coap *coap, frame_kind kind, const char *topic, bytes plain,
                           ferrule_error *error);

/* The same, and outside a handler it waits for a key that is on its way. */
MUST_CHECK bytes node_seal_patiently(ferrule_coap *coap, frame_kind kind, const char *topic,
                                     bytes plain, ferrule_error *error);

int64_t node_retry_time(void);

/* node_keys.c */
MUST_CHECK bool node_keys_start(ferrule_coap *coap, bool over_mqtt, ferrule_error *error);
void node_keys_stop(ferrule_coap *coap);
void node_keys_send(void *context, const uint8_t *request, size_t size);
void node_keys_take(ferrule_coap *coap, bytes message);
void node_keys_attend(ferrule_coap *coap);
MUST_CHECK bool node_keys_await(ferrule_coap *coap, ferrule_error *error);

/* node_topics.c */
void node_topics_follow_keys(ferrule_coap *coap, const char *topic);
void node_topics_forget(ferrule_coap *coap, const char *filter);
void node_topics_attend(ferrule_coap *coap, int64_t now_ms);
void node_topics_free_feed(void *data);

/* node_client.c */
void node_client_forget(ferrule_coap *coap, const char *path);
void node_client_attend(ferrule_coap *coap, int64_t now_ms);
void node_client_free_errand(void *data);

/* node_server.c */
MUST_CHECK bool node_server_start(ferrule_coap *coap, const ferrule_coap_options *options,
                                  ferrule_error *error);
void node_server_stop(ferrule_coap *coap);
void node_server_retry(ferrule_coap *coap, int64_t now_ms);
void node_server_attend(ferrule_coap *coap, int64_t now_ms);

#endif
