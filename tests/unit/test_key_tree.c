#include "common/sdk/core/key_tree.h"
#include "tests/unit/kit.h"

#define VECTORS SHARED_DATA "/sframe/keytree-vectors.json"

static uint32_t element(const json_t *array, size_t index)
{
    return (uint32_t)json_integer_value(json_array_get(array, index));
}

static void leaves_match_the_reference(void **state)
{
    g_autoptr(json_t) vectors = kit_load_json(VECTORS);
    key_node root = {0}, leaf;
    memcpy(root.key, kit_hex(vectors, "root").data, sizeof root.key);
    for (uint32_t i = 0; i < 8; i++) {
        uint8_t expected[CRYPTO_KEY_SIZE];
        assert_true(json_hex_value(json_array_get(json_object_get(vectors, "leaves"), i), expected,
                                   sizeof expected));
        assert_true(key_tree_descend(&root, (key_position){3, i}, &leaf));
        assert_memory_equal(leaf.key, expected, sizeof expected);
    }
}

static void covers_match_the_reference(void **state)
{
    g_autoptr(json_t) vectors = kit_load_json(VECTORS);
    const json_t *covers = json_object_get(vectors, "covers");
    assert_int_equal(json_array_size(covers), 2);
    for (size_t i = 0; i < json_array_size(covers); i++) {
        const json_t *slots = json_object_get(json_array_get(covers, i), "slots");
        const json_t *nodes = json_object_get(json_array_get(covers, i), "nodes");
        key_position cover[KEY_TREE_MAX_COVER];
        size_t count = key_tree_cover(3, element(slots, 0), element(slots, 1), cover);
        assert_int_equal(count, json_array_size(nodes));
        for (size_t n = 0; n < count; n++) {
            assert_int_equal(cover[n].depth, element(json_array_get(nodes, n), 0));
            assert_int_equal(cover[n].index, element(json_array_get(nodes, n), 1));
        }
    }
}

/* Exact: the nodes tile the interval. Minimal: no node's parent lies inside it. */
static void check_cover(uint8_t height, uint32_t first, uint32_t last)
{
    key_position cover[KEY_TREE_MAX_COVER];
    size_t count = key_tree_cover(height, first, last, cover);
    uint64_t next = first;
    for (size_t i = 0; i < count; i++) {
        uint64_t width = UINT64_C(1) << (height - cover[i].depth);
        assert_int_equal(cover[i].index * width, next);
        uint64_t parent_start = cover[i].index / 2 * 2 * width;
        assert_true(parent_start < first || parent_start + 2 * width - 1 > last);
        next += width;
        assert_int_equal(key_tree_last_leaf(height, cover[i]), next - 1);
    }
    assert_int_equal(next, (uint64_t)last + 1);
}

static void a_cover_is_exact_and_minimal(void **state)
{
    for (uint8_t height = 0; height <= 6; height++)
        for (uint32_t last = 0; last < 1u << height; last++)
            for (uint32_t first = 0; first <= last; first++)
                check_cover(height, first, last);

    check_cover(32, 0, UINT32_MAX);
    check_cover(32, 1, UINT32_MAX - 1);
    check_cover(32, UINT32_MAX, UINT32_MAX);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 10000; i++) {
        uint32_t one = g_rand_int(random), other = one ^ g_rand_int(random) >> i % 32;
        check_cover(32, MIN(one, other), MAX(one, other));
    }
}

static void a_node_gives_the_leaves_under_it_and_no_others(void **state)
{
    key_node root = {.key = "sixteen byte key"}, node, direct, indirect;
    assert_true(key_tree_descend(&root, (key_position){2, 1}, &node));
    for (uint32_t i = 0; i < 32; i++) {
        key_position leaf = {5, i};
        bool given = key_tree_descend(&node, leaf, &indirect);
        assert_int_equal(given, i >= 8 && i < 16);
        assert_true(key_tree_descend(&root, leaf, &direct));
        if (given)
            assert_memory_equal(direct.key, indirect.key, sizeof direct.key);
    }
    assert_false(key_tree_descend(&node, root.position, &indirect));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaves_match_the_reference),
        cmocka_unit_test(covers_match_the_reference),
        cmocka_unit_test(a_cover_is_exact_and_minimal),
        cmocka_unit_test(a_node_gives_the_leaves_under_it_and_no_others),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
