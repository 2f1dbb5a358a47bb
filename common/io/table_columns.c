/* Which columns hold readings, and how their numbers are spelt. */
#include <math.h>
#include <string.h>

#include "common/io/table_private.h"

enum { NUMBER_MAX_BYTES = 80 };

/* What the cells of one column could be read as. */
typedef struct {
    size_t with_digits, numbers, switches;
    size_t only_point, only_comma; /* numbers that allow one decimal mark alone */
    size_t either, hundreds;       /* such as 1.234, and such as 987 */
} census;

static bool is_number(const char *text)
{
    double value;
    return cell_number(text, '.', &value) || cell_number(text, ',', &value);
}

/* What follows the number in "20.4 bar", "20.4°C" or "45%"; else NULL. */
static char *find_unit(const char *text)
{
    const char *unit = text + strlen(text);
    for (const char *at = text; *at && !g_ascii_isalpha(*at) && *at != '%'; at++)
        if (g_ascii_isdigit(*at))
            unit = at + 1;
    g_autofree char *number = g_strndup(text, (size_t)(unit - text));
    gunichar first = g_utf8_get_char(unit);
    bool is_set_off = g_unichar_isspace(first) || first == '%' || first == 0xb0;
    return is_set_off && is_number(number) ? g_strdup(unit) : NULL;
}

static const char *without_unit(const table_column *column, const char *text,
                                char bare[NUMBER_MAX_BYTES])
{
    if (!column->unit || !g_str_has_suffix(text, column->unit) || strlen(text) >= NUMBER_MAX_BYTES)
        return text;
    g_strlcpy(bare, text, strlen(text) - strlen(column->unit) + 1);
    return bare;
}

static void count_cell(table_column *column, const char *text, census *found)
{
    double by_point, by_comma;
    char bare[NUMBER_MAX_BYTES];
    if (!cell_has_digit(text) || *text == '#') {
        found->switches += cell_switch(text, &by_point);
        return;
    }
    if (found->with_digits++ == 0)
        column->unit = find_unit(text);
    text = without_unit(column, text, bare);
    bool point = cell_number(text, '.', &by_point), comma = cell_number(text, ',', &by_comma);
    found->numbers += point || comma;
    found->only_point += point && !comma;
    found->only_comma += comma && !point;
    found->either += point && comma && by_point != by_comma;
    found->hundreds += point && comma && by_point == by_comma && fabs(by_point) >= 500;
}

static column_content content_of(const census *found)
{
    if (found->with_digits + found->switches == 0)
        return HOLDS_UNKNOWN;
    return 2 * (found->numbers + found->switches) > found->with_digits ? HOLDS_READINGS
                                                                       : HOLDS_TEXT;
}

static char decimal_mark_of(const census *found)
{
    if (found->only_point == found->only_comma)
        return '\0';
    return found->only_point > found->only_comma ? '.' : ',';
}

void table_classify_columns(table *input)
{
    g_autofree census *found = g_new0(census, input->width);
    for (const GList *link = input->ahead.head; link; link = link->next) {
        const record *row = link->data;
        for (size_t index = 0; index < MIN(row->count, input->width); index++)
            count_cell(&input->columns[index], row->cells[index], &found[index]);
    }
    census whole = {0};
    for (size_t index = 0; index < input->width; index++) {
        whole.only_point += found[index].only_point;
        whole.only_comma += found[index].only_comma;
    }
    for (size_t index = 0; index < input->width; index++) {
        table_column *column = &input->columns[index];
        const census *own = &found[index];
        bool row_numbers = index == 0 && input->header && !column->named;
        if (column->content != HOLDS_TIMES)
            column->content = row_numbers ? HOLDS_TEXT : content_of(own);
        column->decimal_mark = decimal_mark_of(decimal_mark_of(own) ? own : &whole);
        column->points_in_doubt = !column->decimal_mark && own->either && own->hundreds;
    }
}

/* A sensor may be fitted, or come back, long after its file begins. */
void table_follow_columns(table *input)
{
    for (size_t index = 0; index < input->row->count; index++) {
        table_column *column = &input->columns[index];
        if (column->content != HOLDS_UNKNOWN || !cell_has_digit(input->row->cells[index]))
            continue;
        census found = {0};
        count_cell(column, input->row->cells[index], &found);
        column->content = content_of(&found);
    }
}

bool table_is_numeric(const table *input, size_t column)
{
    return input->columns[column].content == HOLDS_READINGS;
}

bool table_is_time(const table *input, size_t column)
{
    return input->columns[column].content == HOLDS_TIMES;
}

/* A column "sensor" of numbers holds readings; a column "sensor_id" does not. */
bool table_holds_tags(const table *input, size_t column)
{
    static const char stems[] = "tag point item var variable signal sensor device mote node topic "
                                "metric channel measurement field";
    static const char *const endings[] = {"id", "name", "path", ""};
    g_autofree char *lowered = g_ascii_strdown(table_name(input, column), -1);
    const char *name = g_strstrip(g_strdelimit(lowered, "_.-", ' '));
    for (size_t index = 0; index < (table_is_numeric(input, column) ? 1 : G_N_ELEMENTS(endings));
         index++) {
        if (!g_str_has_suffix(name, endings[index]))
            continue;
        size_t length = strlen(name) - strlen(endings[index]);
        if (cell_is_among(name, length - (length > 0 && name[length - 1] == ' '), stems))
            return true;
    }
    return false;
}

bool table_refuse_cell(const table *input, size_t column, const char *problem, ferrule_error *error)
{
    g_autofree char *start = g_utf8_substring(
        table_text(input, column), 0, MIN(g_utf8_strlen(table_text(input, column), -1), 40));
    return error_set(error, FERRULE_INVALID, "%s, line %zu, column %s: \"%s\" %s", input->path,
                     table_line(input), table_name(input, column), start, problem);
}

static bool read_number(const table *input, size_t column, const char *text, double *value,
                        ferrule_error *error)
{
    const table_column *spelling = &input->columns[column];
    char mark = spelling->decimal_mark;
    if (!cell_has_digit(text) || *text == '#') { /* a spreadsheet's #DIV/0! is no reading either */
        if (!cell_switch(text, value))
            *value = NAN;
        return true;
    }
    bool read = cell_number(text, mark == ',' ? ',' : '.', value);
    double by_comma;
    if (!mark && cell_number(text, ',', &by_comma)) {
        if (read && by_comma != *value && (strchr(text, ',') || spelling->points_in_doubt))
            return table_refuse_cell(
                input, column,
                strchr(text, ',') ? "may have a decimal comma or a thousands comma; save the file "
                                    "with decimal points and no grouping"
                                  : "may have a decimal point or a thousands point; save the file "
                                    "with no grouping, and the same decimals in each row",
                error);
        *value = read ? *value : by_comma;
        return true;
    }
    return read ||
           table_refuse_cell(
               input, column,
               "is not a number like the others in its column; correct it or empty it", error);
}

bool table_number(const table *input, size_t column, double *value, ferrule_error *error)
{
    return read_number(input, column, table_text(input, column), value, error);
}

bool table_reading(const table *input, size_t column, double *value, ferrule_error *error)
{
    char bare[NUMBER_MAX_BYTES];
    const char *text = without_unit(&input->columns[column], table_text(input, column), bare);
    return read_number(input, column, text, value, error);
}
