#include "services/vulnd/llm/known/entries.h"

#include <csv.h>

#include "common/sdk/member/file.h"

enum { LARGEST_ROW = 16 << 20, LARGEST_ARRAY = 256 << 20, MOST_CELLS = 4096 };

#define SEPARATORS ",;\t|"

/* PrimeVul's hashes overflow any integer. */
#define JSON_FLAGS (JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES)

typedef struct {
    FILE *stream;
    const char *name;
    entry_handler handle;
    void *context;
    ferrule_error *error;
    GString *line;
    size_t line_number;
    GPtrArray *header, *cells;
    size_t row_line, row_size;
    bool failed;
} reader;

static bool refuse(reader *input, const char *unit, size_t place, const char *problem)
{
    input->failed = true;
    return error_set(input->error, FERRULE_INVALID, "%s, %s %zu: %s", input->name, unit, place,
                     problem);
}

static char first_mark(const reader *input)
{
    return input->line->str[strspn(input->line->str, " \t\r\n")];
}

/* Reads to a line's end of any kind, or to just past `limit` bytes. */
static void extend_line(reader *input, size_t limit)
{
    int byte = 0;
    while (byte != '\n' && byte != '\r' && input->line->len <= limit &&
           (byte = getc_unlocked(input->stream)) != EOF)
        g_string_append_c(input->line, (char)byte);
    if (byte != '\r')
        return;
    if ((byte = getc_unlocked(input->stream)) == '\n')
        g_string_append_c(input->line, '\n');
    else
        ungetc(byte, input->stream);
}

static bool next_line(reader *input)
{
    g_string_truncate(input->line, 0);
    extend_line(input, LARGEST_ROW);
    if (++input->line_number == 1 && g_str_has_prefix(input->line->str, "\xEF\xBB\xBF"))
        memset(input->line->str, ' ', 3);
    return input->line->len > 0;
}

static bool hand_over(reader *input, const json_t *entry, const char *unit, size_t place)
{
    ferrule_error problem;
    return input->handle(entry, input->context, &problem) ||
           refuse(input, unit, place, problem.message);
}

static bool refuse_json(reader *input, size_t line, const json_error_t *flaw)
{
    g_autofree char *problem = g_strdup_printf(
        "%s; write one JSON object a line, or one array of them, in UTF-8", flaw->text);
    return refuse(input, "line", line, problem);
}

static bool read_lines(reader *input)
{
    do {
        if (input->line->len > LARGEST_ROW)
            return refuse(input, "line", input->line_number, "it is over 16 MiB");
        if (!first_mark(input))
            continue;
        json_error_t flaw;
        g_autoptr(json_t) entry = json_loadb(input->line->str, input->line->len, JSON_FLAGS, &flaw);
        if (!entry)
            return refuse_json(input, input->line_number, &flaw);
        if (!hand_over(input, entry, "line", input->line_number))
            return false;
    } while (next_line(input));
    return true;
}

static bool read_array(reader *input)
{
    size_t lines_before = input->line_number - 1;
    const GString *text = input->line;
    while (text->len <= LARGEST_ARRAY && !feof(input->stream) && !ferror(input->stream))
        extend_line(input, LARGEST_ARRAY);
    if (text->len > LARGEST_ARRAY)
        return refuse(input, "line", input->line_number,
                      "the array is over 256 MiB; write one object a line");
    json_error_t flaw;
    g_autoptr(json_t) array = json_loadb(text->str, text->len, JSON_FLAGS, &flaw);
    if (!array)
        return refuse_json(input, lines_before + (size_t)flaw.line, &flaw);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!hand_over(input, json_array_get(array, i), "entry", i + 1))
            return false;
    return true;
}

static void on_cell(void *text, size_t size, void *context)
{
    GPtrArray *cells = ((reader *)context)->cells;
    if (cells->len <= MOST_CELLS)
        g_ptr_array_add(cells, g_utf8_make_valid(size ? text : "", (gssize)size));
}

static const char *fill_entry(json_t *entry, const GPtrArray *header, const GPtrArray *cells)
{
    if (MAX(header->len, cells->len) > MOST_CELLS)
        return "the table has over 4,096 columns";
    for (guint i = 0; i < cells->len; i++) {
        if (!*(char *)cells->pdata[i])
            continue;
        if (i >= header->len)
            return "it has more cells than the header; put quotes around code";
        const char *name = header->pdata[i];
        if (*name && json_object_get(entry, name))
            return "two of its columns have one name; rename one";
        json_object_set_new(entry, name, json_string(cells->pdata[i]));
    }
    return NULL;
}

static void on_row(int terminator G_GNUC_UNUSED, void *context)
{
    reader *input = context;
    g_autoptr(GPtrArray) cells = input->cells;
    input->cells = g_ptr_array_new_with_free_func(g_free);
    input->row_size = 0;
    if (!input->header) {
        input->header = g_steal_pointer(&cells);
        return;
    }
    g_autoptr(json_t) entry = json_object();
    const char *problem = fill_entry(entry, input->header, cells);
    if (problem)
        refuse(input, "line", input->row_line, problem);
    else if (json_object_size(entry) > 0)
        hand_over(input, entry, "line", input->row_line);
}

/* Code is full of every separator and spans lines, so only the header can say which is meant, and
 * common/io/table, which goes by the rows, would not do. */
static bool read_table(reader *input)
{
    struct csv_parser parser;
    const GString *line = input->line;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_blk_size(&parser, 1 << 16);
    csv_set_delim(&parser, (unsigned char)line->str[strcspn(line->str, SEPARATORS)]);
    input->cells = g_ptr_array_new_with_free_func(g_free);
    bool sound;
    do {
        input->row_line = input->row_size ? input->row_line : input->line_number;
        input->row_size += line->len;
        sound = input->row_size <= LARGEST_ROW &&
                csv_parse(&parser, line->str, line->len, on_cell, on_row, input) == line->len;
    } while (sound && !input->failed && next_line(input));
    if (!input->failed && (!sound || csv_fini(&parser, on_cell, on_row, input) != 0))
        refuse(input, "line", input->row_line,
               input->row_size > LARGEST_ROW
                   ? "the row is over 16 MiB; look for an unclosed quote"
                   : "the quotes of this row do not match; save the table as CSV again");
    csv_free(&parser);
    g_ptr_array_unref(input->cells);
    g_clear_pointer(&input->header, g_ptr_array_unref);
    return !input->failed;
}

/* A title, or an empty row, has fewer than two cells with anything in them. */
static bool may_be_header(const char *line)
{
    line += strspn(line, SEPARATORS " \"");
    line += strcspn(line, SEPARATORS);
    return line[strspn(line, SEPARATORS " \"\r\n")] != '\0';
}

static bool read_any(reader *input)
{
    while (next_line(input)) {
        if (memchr(input->line->str, '\0', input->line->len))
            return refuse(input, "line", input->line_number,
                          "this is UTF-16, or not text; unpack it, or save it as UTF-8");
        char mark = first_mark(input);
        if (mark == '{' || mark == '[')
            return (mark == '{' ? read_lines : read_array)(input);
        if (may_be_header(input->line->str))
            return read_table(input);
    }
    return true;
}

bool entries_read(FILE *stream, const char *name, entry_handler handle, void *context,
                  ferrule_error *error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    reader input = {stream, name, handle, context, error, .line = line};
    return read_any(&input) && (!ferror(stream) || file_fail(error, "read", name));
}
