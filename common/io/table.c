#include <errno.h>
#include <string.h>

#include "common/io/table_private.h"

enum { SURVEY_ROWS = 1000, SURVEY_MAX_BYTES = 32 << 20, MOST_TITLE_ROWS = 50 };

static bool read_ahead(table *input, bool *more, ferrule_error *error)
{
    record *row;
    if (!records_next(input->source, &row, error))
        return false;
    if (row) {
        g_queue_push_tail(&input->ahead, row);
        input->ahead_bytes += row->size;
    }
    *more = row && input->ahead_bytes < SURVEY_MAX_BYTES;
    return true;
}

/* The commonest number of cells; on a tie, the larger. */
static size_t usual_width(const table *input)
{
    g_autofree size_t *rows = g_new0(size_t, RECORD_MAX_CELLS + 1);
    size_t usual = 1;
    for (const GList *link = input->ahead.head; link; link = link->next)
        rows[((const record *)link->data)->count]++;
    for (size_t width = 2; width <= RECORD_MAX_CELLS; width++)
        if (rows[width] >= rows[usual])
            usual = width;
    return usual;
}

static size_t count_data_cells(const record *row)
{
    size_t count = 0;
    for (size_t column = 0; column < row->count; column++)
        count += cell_is_data(row->cells[column]);
    return count;
}

static bool is_comment(const record *row)
{
    return row->cells[0][0] == '#' && strcmp(row->cells[0], "#") != 0;
}

static bool is_code_fence(const record *row)
{
    return row->count == 1 && g_str_has_prefix(row->cells[0], "```");
}

/* A row above the table: too narrow to be its header, or followed by a better one. */
static bool is_title(const record *row, const record *next, size_t width)
{
    if (!next)
        return false;
    if (is_code_fence(row))
        return true;
    bool next_is_words = count_data_cells(next) == 0;
    if (row->count == 1 && width == 1)
        return next_is_words && next->line > row->line + 1;
    if (row->count >= width)
        return is_comment(row) && next_is_words;
    return is_comment(row) || next_is_words || next->count < width ||
           (row->count == 1 && count_data_cells(row) == 0);
}

/* A header has no data, or a word above data: "time,1,2" is one. */
static bool is_header(const record *row, const record *next)
{
    return count_data_cells(row) == 0 ||
           (next && *row->cells[0] && !cell_is_data(row->cells[0]) && cell_is_data(next->cells[0]));
}

/* R writes row numbers and leaves their name out of the header. */
static bool starts_with_row_numbers(const table *input)
{
    guint64 previous = 0, number;
    for (const GList *link = input->ahead.head; link; link = link->next) {
        const record *row = link->data;
        if (!g_ascii_string_to_unsigned(row->cells[0], 10, 0, G_MAXUINT32, &number, NULL) ||
            (link->prev && number == previous))
            return false;
        previous = number;
    }
    return true;
}

static void name_columns(table *input, size_t unnamed)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    input->columns = g_new0(table_column, input->width);
    for (size_t index = 0; index < input->width; index++) {
        table_column *column = &input->columns[index];
        const char *given =
            input->header && index >= unnamed ? record_cell(input->header, index - unnamed) : "";
        column->named = *given != '\0';
        column->name = column->named ? g_strdup(given) : g_strdup_printf("column%zu", index + 1);
        while (g_hash_table_contains(taken, column->name)) {
            g_autofree char *repeated = column->name;
            column->name = g_strdup_printf("%s_%zu", repeated, index + 1);
        }
        g_hash_table_add(taken, column->name);
    }
}

/* Whether a row of words names a time column, and data follows in it, perhaps below units. */
static bool heads_times(const GList *link)
{
    const record *row = link->data;
    for (size_t column = 0; column < row->count; column++) {
        const GList *below = table_is_time_name(row->cells[column]) ? link->next : NULL;
        for (int tried = 0; below && tried < 3; below = below->next, tried++)
            if (cell_is_data(record_cell(below->data, column)))
                return count_data_cells(row) == 0;
    }
    return false;
}

/* An export's details, such as "Tag,FIC-101", can be as wide as the table below them. Returns how
 * many rows they fill. A single one must be set off or of another width, or it could be the header
 * above its units. */
static size_t count_detail_rows(const table *input)
{
    size_t above = 0;
    for (const GList *link = input->ahead.head; link && above <= MOST_TITLE_ROWS;
         link = link->next, above++) {
        const record *row = link->data, *first = input->ahead.head->data;
        if (row->count >= input->width && heads_times(link))
            return above > 1 || row->count != first->count || row->line > first->line + 1 ? above
                                                                                          : 0;
    }
    return 0;
}

static void find_header(table *input)
{
    GQueue *ahead = &input->ahead;
    size_t unnamed = 0;
    input->width = usual_width(input);
    for (size_t details = count_detail_rows(input); details > 0; details--)
        g_free(g_queue_pop_head(ahead));
    while (is_title(g_queue_peek_head(ahead), g_queue_peek_nth(ahead, 1), input->width))
        g_free(g_queue_pop_head(ahead));
    if (is_header(g_queue_peek_head(ahead), g_queue_peek_nth(ahead, 1))) {
        input->header = g_queue_pop_head(ahead);
        unnamed = input->header->count + 1 == input->width && starts_with_row_numbers(input);
        input->width = input->header->count + unnamed;
    } else {
        for (const GList *link = ahead->head; link; link = link->next)
            input->width = MAX(input->width, ((const record *)link->data)->count);
    }
    name_columns(input, unnamed);
}

/* Words above the readings, and nothing above the text. */
static bool is_units_row(const table *input, const record *row)
{
    size_t units = 0;
    for (size_t column = 0; column < MIN(row->count, input->width); column++) {
        const char *text = row->cells[column];
        if (!*text || *text == '#' ||
            cell_is_among(text, strlen(text), "- ? n/a na nan null none")) {
            units += *text && table_has_time(input); /* or else they are missing readings */
            continue;
        }
        if (cell_is_data(text) || cell_switch(text, &(double){0}))
            return false;
        if (table_is_numeric(input, column))
            units++;
        else if (!table_is_time(input, column) && !strchr("([", *text))
            return false;
    }
    return input->header && units > 0;
}

static bool survey(table *input, ferrule_error *error)
{
    bool more = true;
    while (more && input->ahead.length < SURVEY_ROWS)
        if (!read_ahead(input, &more, error))
            return false;
    if (input->ahead.length == 0)
        return error_set(error, FERRULE_INVALID, "%s is empty; give a table with at least one row",
                         input->path);
    find_header(input);
    table_find_time(input);
    table_classify_columns(input);
    for (int row = 0; row < 3 && input->ahead.length > 1; row++)
        if (is_units_row(input, input->ahead.head->data))
            g_free(g_queue_pop_head(&input->ahead));
    while (more && table_date_order_open(input, g_queue_peek_tail(&input->ahead)))
        if (!read_ahead(input, &more, error))
            return false;
    return true;
}

table *table_open_stream(FILE *stream, const char *name, ferrule_error *error)
{
    g_autoptr(table) input = g_new0(table, 1);
    input->path = g_strdup(name);
    input->source = records_new(stream, input->path);
    return survey(input, error) ? g_steal_pointer(&input) : NULL;
}

table *table_open(const char *path, ferrule_error *error)
{
    if (strcmp(path, "-") == 0)
        return table_open_stream(stdin, "standard input", error);
    FILE *stream = fopen(path, "rbe");
    if (!stream) {
        error_format(error, FERRULE_INVALID, "cannot open %s: %s; check the path", path,
                     g_strerror(errno));
        return NULL;
    }
    return table_open_stream(stream, path, error);
}

void table_close(table *input)
{
    if (!input)
        return;
    for (size_t column = 0; column < input->width; column++) {
        g_free(input->columns[column].name);
        g_free(input->columns[column].unit);
    }
    g_free(input->columns);
    g_free(input->row);
    g_free(input->header);
    g_queue_clear_full(&input->ahead, g_free);
    records_free(input->source);
    g_free(input->path);
    g_free(input);
}

size_t table_width(const table *input)
{
    return input->width;
}

const char *table_name(const table *input, size_t column)
{
    return input->columns[column].name;
}

static char *fold(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *lowered = g_utf8_casefold(valid, -1);
    return g_utf8_normalize(lowered, -1, G_NORMALIZE_ALL);
}

int table_find(const table *input, const char *name)
{
    for (size_t column = 0; column < input->width; column++)
        if (strcmp(table_name(input, column), name) == 0)
            return (int)column;
    g_autofree char *wanted = fold(name);
    for (size_t column = 0; column < input->width; column++) {
        g_autofree char *own = fold(table_name(input, column));
        if (strcmp(own, wanted) == 0)
            return (int)column;
    }
    return -1;
}

/* Files that were joined end to end repeat their header. */
static bool repeats_header(const table *input, const record *row)
{
    if (!input->header || row->count != input->header->count)
        return false;
    for (size_t column = 0; column < row->count; column++)
        if (strcmp(row->cells[column], input->header->cells[column]) != 0)
            return false;
    return true;
}

static bool lacks_time(const table *input, const record *row)
{
    return table_has_time(input) && !cell_has_digit(record_cell(row, input->time.column));
}

static bool is_label(const char *text, const char *words)
{
    text += g_ascii_strncasecmp(text, "grand ", 6) == 0 ? 6 : 0;
    size_t length = strlen(text);
    return cell_is_among(text, length - (length > 0 && text[length - 1] == ':'), words);
}

/* A label such as "Total" or "Max", and otherwise numbers alone. In a column of text the label
 * could be a name, so there fewer words count. */
static bool is_summary(const table *input, const record *row)
{
    size_t labels = 0, numbers = 0;
    if (table_has_time(input) && !lacks_time(input, row))
        return false;
    for (size_t column = 0; column < MIN(row->count, input->width); column++) {
        const char *text = row->cells[column];
        bool is_no_name = table_is_numeric(input, column) || table_is_time(input, column);
        if (cell_has_digit(text) && table_is_numeric(input, column))
            numbers++;
        else if (is_label(text, "total totals subtotal sum average mean summe gesamt mittelwert") ||
                 (is_no_name && is_label(text, "min max minimum maximum avg median count stddev")))
            labels++;
        else if (*text)
            return false;
    }
    return labels == 1 && numbers > 0;
}

static bool is_skipped(const table *input, const record *row)
{
    /* "#1 pump,Siemens" is a row, even if its last cells are empty. */
    bool is_prose = row->count == 1 || g_str_has_prefix(row->cells[0], "# ");
    if (is_comment(row) && ((is_prose && row->count < input->width) || table_is_time(input, 0) ||
                            lacks_time(input, row)))
        return true;
    return repeats_header(input, row) || is_code_fence(row) || is_summary(input, row);
}

table_step table_next(table *input, ferrule_error *error)
{
    do {
        g_free(input->row);
        input->row = g_queue_pop_head(&input->ahead);
        if (!input->row && !records_next(input->source, &input->row, error))
            return TABLE_FAILED;
        if (!input->row)
            return TABLE_END;
    } while (is_skipped(input, input->row));

    if (input->row->count <= input->width) {
        table_follow_columns(input);
        table_follow_time(input);
        return TABLE_ROW;
    }
    error_format(error, FERRULE_INVALID,
                 "%s, line %zu: %zu cells in a table of %zu columns; name every column, and put "
                 "quotes around a cell that holds the separator",
                 input->path, input->row->line, input->row->count, input->width);
    return TABLE_FAILED;
}

const char *table_text(const table *input, size_t column)
{
    return record_cell(input->row, column);
}

size_t table_line(const table *input)
{
    return input->row->line;
}
