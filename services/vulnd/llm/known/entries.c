#include "services/vulnd/llm/known/entries.h"

#include <csv.h>

#include "common/sdk/member/file.h"

enum { LARGEST_CSV_ROW = 64 << 20 };

/* PrimeVul's hashes overflow any integer. */
#define JSON_FLAGS (JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL)

typedef struct {
    FILE *stream;
    const char *name;
    entry_handler handle;
    void *context;
    ferrule_error *error;
    char *line;
    size_t capacity, size, line_number;
    GPtrArray *header, *cells;
    size_t row_line, row_size;
    bool failed;
} reader;

static bool next_line(reader *input)
{
    ssize_t size = getline(&input->line, &input->capacity, input->stream);
    input->size = size > 0 ? (size_t)size : 0;
    if (++input->line_number == 1 && size > 0 && g_str_has_prefix(input->line, "\xEF\xBB\xBF"))
        memset(input->line, ' ', 3);
    return size > 0;
}

static char first_mark(const reader *input)
{
    return input->line[strspn(input->line, " \t\r\n")];
}

static bool refuse(reader *input, const char *unit, size_t place, const char *problem)
{
    input->failed = true;
    return error_set(input->error, FERRULE_INVALID, "%s, %s %zu: %s", input->name, unit, place,
                     problem);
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
        if (!first_mark(input))
            continue;
        json_error_t flaw;
        g_autoptr(json_t) entry = json_loadb(input->line, input->size, JSON_FLAGS, &flaw);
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
    g_autoptr(GString) text = g_string_new(NULL);
    do
        g_string_append_len(text, input->line, (gssize)input->size);
    while (next_line(input));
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
    g_ptr_array_add(((reader *)context)->cells, g_utf8_make_valid(size ? text : "", (gssize)size));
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
    for (guint i = 0; i < MIN(cells->len, input->header->len); i++)
        if (*(char *)cells->pdata[i])
            json_object_set_new(entry, input->header->pdata[i], json_string(cells->pdata[i]));
    if (!input->failed && json_object_size(entry) > 0)
        hand_over(input, entry, "line", input->row_line);
}

static bool read_table(reader *input)
{
    struct csv_parser parser;
    const char *separator = strpbrk(input->line, ",;\t");
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_blk_size(&parser, 1 << 16);
    csv_set_delim(&parser, separator ? (unsigned char)*separator : ',');
    input->cells = g_ptr_array_new_with_free_func(g_free);
    bool sound;
    do {
        input->row_line = input->row_size ? input->row_line : input->line_number;
        input->row_size += input->size;
        sound = input->row_size <= LARGEST_CSV_ROW &&
                csv_parse(&parser, input->line, input->size, on_cell, on_row, input) == input->size;
    } while (sound && !input->failed && next_line(input));
    if (!input->failed && (!sound || csv_fini(&parser, on_cell, on_row, input) != 0))
        refuse(input, "line", input->row_line,
               "the quotes of this row do not match; save the table as CSV again");
    csv_free(&parser);
    g_ptr_array_unref(input->cells);
    g_clear_pointer(&input->header, g_ptr_array_unref);
    return !input->failed;
}

static bool read_any(reader *input)
{
    while (next_line(input)) {
        if (memchr(input->line, '\0', input->size))
            return refuse(input, "line", input->line_number,
                          "this is UTF-16, or not text; unpack it, or save it as UTF-8");
        char mark = first_mark(input);
        if (mark)
            return (mark == '{' ? read_lines : mark == '[' ? read_array : read_table)(input);
    }
    return true;
}

bool entries_read(FILE *stream, const char *name, entry_handler handle, void *context,
                  ferrule_error *error)
{
    reader input = {
        .stream = stream, .name = name, .handle = handle, .context = context, .error = error};
    bool done = read_any(&input) && (!ferror(stream) || file_fail(error, "read", name));
    free(input.line);
    return done;
}
