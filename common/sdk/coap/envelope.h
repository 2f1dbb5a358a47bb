/* What Ferrule puts in CoAP payloads. docs/protocol.md is the specification. Readers point into the
 * bytes that they are given. */
#ifndef SDK_ENVELOPE_H
#define SDK_ENVELOPE_H

#include "common/sdk/core/frame.h"
#include "common/sdk/core/grant.h"
#include "common/sdk/member/buffer.h"

enum { ENVELOPE_MAX_QUERY = 255, ENVELOPE_MAX_HEAD = 6 + GRANT_MAX_NAME + ENVELOPE_MAX_QUERY };

/* The plaintext of a request frame, whose topic is the path. */
typedef struct {
    uint8_t method;
    bool observe;
    uint16_t format;
    char server[GRANT_MAX_NAME + 1]; /* the only member that may act on it; or empty */
    char query[ENVELOPE_MAX_QUERY + 1];
    bytes body;
} envelope_request;

void envelope_write_request(GByteArray *out, const envelope_request *request);
MUST_CHECK bool envelope_read_request(bytes plain, envelope_request *request);

/* No two frames share these. */
typedef struct {
    uint32_t sender;
    uint32_t counter;
    uint64_t key_id;
} envelope_request_id;

/* The plaintext of a response frame, whose topic is its request's. */
typedef struct {
    uint8_t code;
    envelope_request_id request;
    uint32_t sequence; /* 0, and one more in each notification */
    uint16_t format;
    bytes body;
} envelope_response;

void envelope_write_response(GByteArray *out, const envelope_response *response);
MUST_CHECK bool envelope_read_response(bytes plain, envelope_response *response);

/* What coap-edge has on a filter after one place in its history, up to another. */
typedef struct {
    uint64_t from, to;
    bool more; /* it sends no more until it is asked again */
    bool lost; /* its history no longer reaches back to `from` */
} envelope_bundle;

typedef struct {
    bool retained;
    bytes topic, frame;
} envelope_entry;

enum { ENVELOPE_BUNDLE_HEAD = 18, ENVELOPE_ENTRY_HEAD = 6 };
#define ENVELOPE_AFTER "after="

/* The head goes in the first bytes of `out`, before or after its entries are added. */
void envelope_write_bundle(GByteArray *out, const envelope_bundle *bundle);
void envelope_add_entry(GByteArray *out, const envelope_entry *entry);

/* Checks all of it, and leaves `entries` at the first. */
MUST_CHECK bool envelope_read_bundle(bytes wire, envelope_bundle *bundle, bytes_reader *entries);
MUST_CHECK bool envelope_next_entry(bytes_reader *entries, envelope_entry *entry);

#endif
