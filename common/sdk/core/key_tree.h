/* A binary tree of one-way keys whose leaves are time slots. A few nodes give exactly the slots of
 * an interval and no others. A group without slots is a tree of height 0. */
#ifndef CORE_KEY_TREE_H
#define CORE_KEY_TREE_H

#include "common/sdk/core/crypto.h"

enum { KEY_TREE_MAX_HEIGHT = 32, KEY_TREE_MAX_COVER = 2 * KEY_TREE_MAX_HEIGHT };

typedef struct {
    uint8_t depth; /* 0 is the root */
    uint32_t index;
} key_position;

typedef struct {
    key_position position;
    uint8_t key[CRYPTO_KEY_SIZE];
} key_node;

/* True also if they are the same. */
bool key_tree_is_above(key_position ancestor, key_position target);

/* Fails if `target` is not under `ancestor`. */
MUST_CHECK bool key_tree_descend(const key_node *ancestor, key_position target, key_node *out);

/* The fewest nodes whose leaves are exactly first to last, left to right. Returns their number. */
size_t key_tree_cover(uint8_t height, uint32_t first, uint32_t last,
                      key_position out[KEY_TREE_MAX_COVER]);

/* The last leaf under a node. */
uint32_t key_tree_last_leaf(uint8_t height, key_position position);

#endif
