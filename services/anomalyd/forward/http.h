/* Posts JSON to one URL, on libcurl. No error quotes the URL, which may hold a secret. */
#ifndef FORWARD_HTTP_H
#define FORWARD_HTTP_H

#include "common/sdk/member/json.h"
#include "services/anomalyd/forward/delivery.h"

typedef struct http_client http_client;

/* `ca_file`, which replaces the system's authorities, and `token` may be NULL. */
MUST_CHECK http_client *http_client_new(const char *url, const char *ca_file, const char *token,
                                        ferrule_error *error);
void http_client_free(http_client *client);

MUST_CHECK delivery http_post(http_client *client, const json_t *body, ferrule_error *error);

/* What the last answer's Retry-After asked for, up to two minutes; 0 if it had none. */
int64_t http_client_asked_pause_ms(const http_client *client);

#endif
