/* Tab-separated extracts have no quoting, so a description in one may start with a quotation mark
 * that never closes. A file with the same number of tabs on every line is read that way, in place.
 * Anything else is a table as people save them. */
#include "services/vulnd/data/rows.h"

#include <fnmatch.h>

#include "common/io/records.h"
#include "services/vulnd/data/names.h"

struct rows {
    GPtrArray *keys;
    table *saved; /* or NULL, and the rest is used */
    char *rest;
    char **cells;
    size_t line;
};

static size_t count_tabs(const char *line, const char *end)
{
    size_t count = 0;
    for (; (line = memchr(line, '\t', (size_t)(end - line))); line++)
        count++;
    return count;
}

/* A line with an empty cell is a title, not a header. */
static bool has_gap(const char *line, const char *end)
{
    for (const char *at = line; at < end; at++)
        if (*at == '\t' && (at == line || strchr("\t\r\n", at[1])))
            return true;
    return false;
}

static size_t plain_width(const GString *content)
{
    const char *line = content->str, *end = strchrnul(line, '\n');
    size_t tabs = count_tabs(line, end);
    if (tabs == 0 || tabs >= RECORD_MAX_CELLS || has_gap(line, end) ||
        !g_utf8_validate_len(line, content->len, NULL))
        return 0;
    while (*end && end[1]) {
        line = end + 1;
        end = strchrnul(line, '\n');
        if (count_tabs(line, end) != tabs || end - line > RECORD_MAX_BYTES)
            return 0;
    }
    return tabs + 1;
}

/* A spreadsheet still wraps some cells in quotation marks, and doubles those inside. */
static char *unwrap(char *cell)
{
    size_t size = *cell == '"' ? strlen(cell) : 0;
    if (size < 2 || cell[size - 1] != '"')
        return cell;
    char *out = cell;
    for (size_t at = 1; at < size - 1; at++) {
        at += cell[at] == '"' && cell[at + 1] == '"' && at + 2 < size;
        *out++ = cell[at];
    }
    *out = '\0';
    return cell;
}

static void split_line(rows *input, size_t width)
{
    for (size_t column = 0; column < width; column++) {
        char *end = strchrnul(input->rest, column + 1 < width ? '\t' : '\n');
        char *cell = input->rest;
        input->rest = end + (*end != '\0');
        *end = '\0';
        input->cells[column] = unwrap(g_strstrip(cell));
    }
    input->line++;
}

rows *rows_open(GString *content, const char *name, ferrule_error *error)
{
    g_autoptr(rows) input = g_new0(rows, 1);
    input->keys = g_ptr_array_new_with_free_func(g_free);
    size_t width = plain_width(content);
    if (width) {
        input->rest = content->str;
        input->cells = g_new(char *, width);
        split_line(input, width);
    } else {
        g_string_append_c(content, '\n'); /* a stream cannot be empty */
        input->saved = table_open_stream(fmemopen(content->str, content->len, "r"), name, error);
        if (!input->saved)
            return NULL;
        width = table_width(input->saved);
    }
    for (size_t column = 0; column < width; column++)
        g_ptr_array_add(input->keys, name_key(input->saved ? table_name(input->saved, column)
                                                           : input->cells[column]));
    return g_steal_pointer(&input);
}

void rows_close(rows *input)
{
    if (!input)
        return;
    g_free(input->cells);
    table_close(input->saved);
    g_ptr_array_unref(input->keys);
    g_free(input);
}

int rows_find(const rows *input, const char *names)
{
    g_auto(GStrv) choices = g_strsplit(names, "|", -1);
    for (char **choice = choices; *choice; choice++)
        for (guint column = 0; column < input->keys->len; column++)
            if (fnmatch(*choice, input->keys->pdata[column], 0) == 0)
                return (int)column;
    return -1;
}

table_step rows_next(rows *input, ferrule_error *error)
{
    if (input->saved)
        return table_next(input->saved, error);
    if (!*input->rest)
        return TABLE_END;
    split_line(input, input->keys->len);
    return TABLE_ROW;
}

const char *rows_text(const rows *input, int column)
{
    if (column < 0)
        return "";
    return input->saved ? table_text(input->saved, (size_t)column) : input->cells[column];
}

size_t rows_line(const rows *input)
{
    return input->saved ? table_line(input->saved) : input->line;
}
