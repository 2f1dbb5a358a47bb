#include "services/vulnd/llm/known/listing.h"

enum { DEEPEST_INDENT = 8 };

static void row_clear(void *row)
{
    g_free(((listing_row *)row)->text);
}

GArray *listing_new(const GArray *tokens)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(listing_row));
    g_array_set_clear_func(rows, row_clear);
    g_autoptr(GString) text = g_string_new(NULL);
    listing_row row = {0};
    uint32_t depth = 0;
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        depth -= depth > 0 && code_token_is(token, "}");
        if (text->len == 0)
            row = (listing_row){.line = token->line, .depth = depth};
        else if (token->spaces > 0)
            g_string_append_c(text, ' ');
        g_string_append_len(text, token->text, token->length);
        depth += code_token_is(token, "{");
        if (text->len > 0 && (i + 1 == tokens->len || token[1].starts_line)) {
            row.text = g_utf8_make_valid(text->str, (gssize)text->len);
            g_array_append_val(rows, row);
            g_string_truncate(text, 0);
        }
    }
    return rows;
}

void listing_append(GString *out, const listing_row *row)
{
    for (uint32_t level = 0; level < MIN(row->depth, DEEPEST_INDENT); level++)
        g_string_append(out, "  ");
    g_string_append_c(g_string_append(out, row->text), '\n');
}

char *listing_text(const GArray *rows)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < rows->len; i++)
        listing_append(text, listing_at(rows, i));
    return g_string_free(text, FALSE);
}

GArray *listing_tokenise(const char *code)
{
    return code_tokenise(code, strlen(code), 1);
}

char *listing_normalise(const char *code)
{
    g_autoptr(GArray) tokens = listing_tokenise(code);
    g_autoptr(GArray) rows = listing_new(tokens);
    return listing_text(rows);
}

static void append_unmatched(GString *out, char mark, char **lines, char **others)
{
    g_autoptr(GHashTable) spare = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = others; *line; line++) {
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(spare, g_strchug(*line)));
        g_hash_table_insert(spare, *line, GSIZE_TO_POINTER(count + 1));
    }
    for (char **line = lines; *line; line++) {
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(spare, g_strchug(*line)));
        if (count > 0)
            g_hash_table_insert(spare, *line, GSIZE_TO_POINTER(count - 1));
        else
            g_string_append_printf(out, "%c %s\n", mark, *line);
    }
}

char *listing_changes(const char *before, const char *after)
{
    g_auto(GStrv) old = g_strsplit_set(before, "\n", -1), new = g_strsplit_set(after, "\n", -1);
    GString *changes = g_string_new(NULL);
    append_unmatched(changes, '-', old, new);
    append_unmatched(changes, '+', new, old);
    return g_string_free(changes, FALSE);
}

/* FNV-1a, with a last mix so that its low bits can choose a bucket. */
uint32_t listing_hash(const char *text, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619U;
    hash = (hash ^ hash >> 16) * 0x85EBCA6BU;
    return hash ^ hash >> 13;
}
