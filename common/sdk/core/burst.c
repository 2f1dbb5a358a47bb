#include "common/sdk/core/burst.h"

/* As in RFC 6962, section 2.1, a first byte keeps a node from posing as a leaf. */
static void hash_leaf(uint8_t *out, const uint8_t *digest)
{
    crypto_digest(out, (bytes[]){{(uint8_t[]){0}, 1}, {digest, CRYPTO_DIGEST_SIZE}}, 2);
}

/* `out` may be either child. */
static void hash_pair(uint8_t *out, const uint8_t *left, const uint8_t *right)
{
    const bytes parts[] = {
        {(uint8_t[]){1}, 1}, {left, CRYPTO_DIGEST_SIZE}, {right, CRYPTO_DIGEST_SIZE}};
    crypto_digest(out, parts, 3);
}

static statement root_statement(const uint8_t *deployment, const uint8_t *root)
{
    return statement_make("ferrule v1 burst", deployment, &(bytes){root, CRYPTO_DIGEST_SIZE}, 1);
}

void burst_sign(burst_tree *tree, const uint8_t *const *digests, size_t count,
                const uint8_t deployment[DEPLOYMENT_ID_SIZE], const crypto_signer *signer)
{
    tree->count = count;
    for (size_t i = 0; i < count; i++)
        hash_leaf(tree->nodes[count + i], digests[i]);
    for (size_t node = count - 1; node > 0; node--)
        hash_pair(tree->nodes[node], tree->nodes[2 * node], tree->nodes[2 * node + 1]);
    statement_sign(root_statement(deployment, tree->nodes[1]), signer,
                   &BYTES_WRITER(tree->signature));
}

void burst_write_trailer(const burst_tree *tree, size_t index, bytes_writer *out)
{
    size_t leaf = tree->count + index;
    bytes_write(out, tree->signature, sizeof tree->signature);
    for (size_t node = leaf; node > 1; node /= 2)
        bytes_write(out, tree->nodes[node ^ 1], CRYPTO_DIGEST_SIZE);
    bytes_write_number(out, leaf, 1);
}

size_t burst_trailer_size(uint8_t last)
{
    if (last < 2 || last >= 2 * BURST_MAX_FRAMES)
        return 0;
    size_t size = CRYPTO_SIGNATURE_SIZE + 1;
    for (unsigned node = last; node > 1; node /= 2)
        size += CRYPTO_DIGEST_SIZE;
    return size;
}

static void climb(const uint8_t *digest, bytes trailer, uint8_t root[CRYPTO_DIGEST_SIZE])
{
    const uint8_t *sibling = trailer.data + CRYPTO_SIGNATURE_SIZE;
    hash_leaf(root, digest);
    for (unsigned node = trailer.data[trailer.size - 1]; node > 1; node /= 2) {
        hash_pair(root, node % 2 ? sibling : root, node % 2 ? root : sibling);
        sibling += CRYPTO_DIGEST_SIZE;
    }
}

/* The signature is part of a finding, so a frame with a damaged one is refused whether or not the
 * rest of its burst came first. */
bool burst_holds(const uint8_t digest[CRYPTO_DIGEST_SIZE], bytes trailer,
                 const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                 const uint8_t public_key[CRYPTO_PUBLIC_SIZE], burst_memory *memory)
{
    struct burst_finding claim;
    climb(digest, trailer, claim.root);
    memcpy(claim.public_key, public_key, sizeof claim.public_key);
    memcpy(claim.signature, trailer.data, sizeof claim.signature);

    struct burst_finding *known = NULL;
    if (memory) {
        known = &memory->findings[(claim.root[0] << 8 | claim.root[1]) % BURST_REMEMBERED];
        if (memcmp(known, &claim, sizeof claim) == 0)
            return true;
        memory->verifications++;
    }
    bool holds = statement_holds(root_statement(deployment, claim.root), public_key,
                                 (bytes){claim.signature, sizeof claim.signature});
    if (holds && known)
        *known = claim;
    return holds;
}
