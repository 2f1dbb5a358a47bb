#include "services/vulnd/llm/known/similarity.h"

#include "services/vulnd/llm/known/listing.h"

/* The edit distance takes the product of two lengths, so only the start of a huge tree counts. */
enum { LONGEST_SHAPE = 2048 };

#define LEXICAL_WEIGHT 0.7

/* By radix, a byte at a time: searching for copies spends its time here. */
void hashes_sort(GArray *hashes)
{
    g_autofree uint32_t *spare = g_new(uint32_t, hashes->len);
    uint32_t *from = (uint32_t *)(void *)hashes->data, *to = spare;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        guint starts[257] = {0};
        for (guint i = 0; i < hashes->len; i++)
            starts[(from[i] >> shift & 0xFF) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (guint i = 0; i < hashes->len; i++)
            to[starts[from[i] >> shift & 0xFF]++] = from[i];
        uint32_t *sorted = to;
        to = from;
        from = sorted;
    }
}

/* A node's kind, its children, and a closing mark if it has any. Names and values are left out. */
static void traverse(const code_node *node, GByteArray *shape)
{
    const uint8_t closing = NODE_KINDS;
    if (!node || shape->len >= LONGEST_SHAPE)
        return;
    g_byte_array_append(shape, &node->kind, 1);
    for (const code_node *child = node->first; child; child = child->next)
        traverse(child, shape);
    if (node->first)
        g_byte_array_append(shape, &closing, 1);
}

code_traits traits_of(const char *code, const code_function *function)
{
    code_traits traits = {g_array_new(FALSE, FALSE, sizeof(uint32_t)), g_byte_array_new()};
    g_autoptr(GArray) tokens = listing_tokenise(code);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        uint32_t hash = listing_hash(token->text, token->length);
        if (g_hash_table_add(seen, GUINT_TO_POINTER(hash)))
            g_array_append_val(traits.words, hash);
    }
    hashes_sort(traits.words);
    traverse(function ? function->body : NULL, traits.shape);
    return traits;
}

void traits_clear(code_traits *traits)
{
    g_clear_pointer(&traits->words, g_array_unref);
    g_clear_pointer(&traits->shape, g_byte_array_unref);
}

double similarity_lexical(const code_traits *a, const code_traits *b)
{
    size_t shared = 0;
    for (guint i = 0, j = 0; i < a->words->len && j < b->words->len;) {
        uint32_t left = g_array_index(a->words, uint32_t, i);
        uint32_t right = g_array_index(b->words, uint32_t, j);
        shared += left == right;
        i += left <= right;
        j += right <= left;
    }
    return shared ? (double)shared / (double)(a->words->len + b->words->len - shared) : 0;
}

static uint32_t edit_distance(const GByteArray *a, const GByteArray *b)
{
    g_autofree uint32_t *row = g_new(uint32_t, b->len + 1);
    for (guint j = 0; j <= b->len; j++)
        row[j] = j;
    for (guint i = 0; i < a->len; i++) {
        uint32_t diagonal = row[0]++;
        for (guint j = 0; j < b->len; j++) {
            uint32_t replaced = diagonal + (a->data[i] != b->data[j]);
            diagonal = row[j + 1];
            row[j + 1] = MIN(replaced, MIN(diagonal, row[j]) + 1);
        }
    }
    return row[b->len];
}

double similarity_syntactic(const code_traits *a, const code_traits *b)
{
    double total = a->shape->len + b->shape->len;
    return total > 0 ? 1 - edit_distance(a->shape, b->shape) / total : 0;
}

double similarity_mixed(const code_traits *a, const code_traits *b)
{
    return LEXICAL_WEIGHT * similarity_lexical(a, b) +
           (1 - LEXICAL_WEIGHT) * similarity_syntactic(a, b);
}

const code_function *sole_function(const code_unit *unit)
{
    const code_function *longest = NULL;
    for (guint i = 0; i < unit->functions->len; i++) {
        const code_function *function = unit->functions->pdata[i];
        if (!longest || function->end - function->start > longest->end - longest->start)
            longest = function;
    }
    return longest;
}
