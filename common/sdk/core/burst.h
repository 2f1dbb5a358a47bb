/* One signature for several frames. Their digests are the leaves of a hash tree, and the sender
 * signs its root. Each frame carries that signature and its own path to the root, so it can be
 * checked without the others. docs/protocol.md is the specification. */
#ifndef CORE_BURST_H
#define CORE_BURST_H

#include "common/sdk/core/statement.h"

enum {
    BURST_MAX_DEPTH = 6,
    BURST_MAX_FRAMES = 1 << BURST_MAX_DEPTH,
    /* A path is a sibling for each level, and then the leaf's number. */
    BURST_MAX_PATH = BURST_MAX_DEPTH * CRYPTO_DIGEST_SIZE + 1,
    /* Past this a signature is the lesser cost, and a path could push a frame over a limit. */
    BURST_MAX_PAYLOAD = 32 * 1024,
    BURST_REMEMBERED = 1024,
};

/* Numbered like a heap: the root is 1, the children of n are 2n and 2n + 1, and the leaves run from
 * `count` to 2 * count - 1. Any count gives a tree in which every node has a sibling. */
typedef struct {
    uint8_t nodes[2 * BURST_MAX_FRAMES][CRYPTO_DIGEST_SIZE];
    uint8_t signature[CRYPTO_SIGNATURE_SIZE];
    size_t count;
} burst_tree;

/* From 2 to BURST_MAX_FRAMES digests. */
void burst_sign(burst_tree *tree, const uint8_t *const *digests, size_t count,
                const uint8_t deployment[DEPLOYMENT_ID_SIZE], const crypto_signer *signer);

/* The signature, and the path of that digest. */
void burst_write_trailer(const burst_tree *tree, size_t index, bytes_writer *out);

/* The size of the trailer that ends with this byte; 0 if none does. */
size_t burst_trailer_size(uint8_t last);

/* Signatures that have been found to hold. It says nothing of whether their keys are still to be
 * trusted, and it changes no verdict: it only saves time. Start from zeros. */
typedef struct {
    struct burst_finding {
        uint8_t root[CRYPTO_DIGEST_SIZE];
        uint8_t public_key[CRYPTO_PUBLIC_SIZE];
        uint8_t signature[CRYPTO_SIGNATURE_SIZE];
    } findings[BURST_REMEMBERED];
    uint64_t verifications;
} burst_memory;

/* The trailer is of the size that burst_trailer_size gives. `memory` may be NULL, and otherwise
 * serves one deployment. */
MUST_CHECK bool burst_holds(const uint8_t digest[CRYPTO_DIGEST_SIZE], bytes trailer,
                            const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                            const uint8_t public_key[CRYPTO_PUBLIC_SIZE], burst_memory *memory);

#endif
