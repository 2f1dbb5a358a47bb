#include "common/sdk/core/key_tree.h"

bool key_tree_is_above(key_position ancestor, key_position target)
{
    return ancestor.depth <= target.depth &&
           (uint64_t)target.index >> (target.depth - ancestor.depth) == ancestor.index;
}

/* The left child is SHA-256 of its parent, cut short; for the right, flip the last bit first. */
bool key_tree_descend(const key_node *ancestor, key_position target, key_node *out)
{
    if (!key_tree_is_above(ancestor->position, target))
        return false;
    uint8_t key[CRYPTO_DIGEST_SIZE];
    memcpy(key, ancestor->key, CRYPTO_KEY_SIZE);
    for (int below = target.depth - ancestor->position.depth; below-- > 0;) {
        key[CRYPTO_KEY_SIZE - 1] ^= target.index >> below & 1;
        crypto_digest(key, &(bytes){key, CRYPTO_KEY_SIZE}, 1);
    }
    out->position = target;
    memcpy(out->key, key, CRYPTO_KEY_SIZE);
    crypto_wipe(key, sizeof key);
    return true;
}

/* Greedy: take the tallest subtree that starts at the next uncovered leaf and stays inside. */
size_t key_tree_cover(uint8_t height, uint32_t first, uint32_t last,
                      key_position out[KEY_TREE_MAX_COVER])
{
    size_t count = 0;
    for (uint64_t next = first; next <= last;) {
        unsigned tall = 0;
        while (tall < height && !(next >> tall & 1) && next + (UINT64_C(2) << tall) - 1 <= last)
            tall++;
        out[count++] = (key_position){(uint8_t)(height - tall), (uint32_t)(next >> tall)};
        next += UINT64_C(1) << tall;
    }
    return count;
}

uint32_t key_tree_last_leaf(uint8_t height, key_position position)
{
    return (uint32_t)((((uint64_t)position.index + 1) << (height - position.depth)) - 1);
}
