#include <math.h>
#include <string.h>

#include "common/io/cell.h"
#include "common/io/table_private.h"

/* What the cells of one column could be read as. */
typedef struct {
    size_t with_digits, numbers, switches, dates, clocks, only_point, only_comma;
    double first_number;
} census;

static bool has_digit(const char *text)
{
    while (*text && !g_unichar_isdigit(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return *text != '\0';
}

static census take_census(const table *input, size_t column)
{
    census found = {0};
    for (const GList *link = input->ahead.head; link; link = link->next) {
        const char *text = record_cell(link->data, column);
        double value, comma_value;
        int64_t time_ms;
        if (!has_digit(text)) {
            found.switches += cell_switch(text, &value);
            continue;
        }
        bool comma = cell_number(text, ',', &comma_value), point = cell_number(text, '.', &value);
        found.with_digits++;
        found.only_point += point && !comma;
        found.only_comma += comma && !point;
        if ((point || comma) && found.numbers++ == 0)
            found.first_number = point ? value : comma_value;
        found.dates += cell_date(text, true, &time_ms) || cell_date(text, false, &time_ms);
        found.clocks += cell_clock(text, &time_ms);
    }
    return found;
}

static bool mostly(size_t count, const census *found)
{
    return 2 * count > found->with_digits;
}

static char decimal_mark_of(const census *found)
{
    if (found->only_point == found->only_comma)
        return '\0';
    return found->only_point > found->only_comma ? '.' : ',';
}

static bool is_time_name(const char *name)
{
    return g_regex_match_simple("^_?(date|time|date.?time|time.?stamp|ts|epoch|unix.?time)"
                                "([ _]*[[(]?(s|ms|us|ns|utc)[])]?)?$",
                                name, G_REGEX_CASELESS, 0);
}

/* The first value's size gives the unit: a spreadsheet's days since 1900, or Unix time in seconds
 * down to nanoseconds. Any other small number counts seconds, unless the name says "ms". */
static void choose_time_unit(table *input, double first, const char *name)
{
    const double day_ms = 86400e3, days_1900_to_1970 = 25569;
    input->time_unit_ms = strcasestr(name, "ms") ? 1 : 1000;
    if (first > days_1900_to_1970 && first < 3 * days_1900_to_1970 && input->time_unit_ms > 1) {
        input->time_unit_ms = day_ms;
        input->time_origin_ms = -days_1900_to_1970 * day_ms;
    }
    while (first * input->time_unit_ms > 1e14)
        input->time_unit_ms /= 1000;
}

static time_form time_form_of(const table *input, const census *found, size_t column)
{
    if (mostly(found[column].dates, &found[column]))
        return column + 1 < input->width && mostly(found[column + 1].clocks, &found[column + 1])
                   ? TIME_DATE_AND_CLOCK
                   : TIME_DATE;
    if (mostly(found[column].clocks, &found[column]))
        return TIME_CLOCK;
    bool is_number = mostly(found[column].numbers, &found[column]);
    return is_number && is_time_name(table_name(input, column)) ? TIME_NUMBER : TIME_NONE;
}

static void find_time(table *input, const census *found)
{
    for (size_t column = 0; column < input->width; column++) {
        time_form form = time_form_of(input, found, column);
        if (form == TIME_NUMBER)
            input->columns[column].numeric = false;
        if (form != TIME_NONE && (input->time == TIME_NONE || form < input->time)) {
            input->time = form;
            input->time_column = column;
        }
    }
    if (input->time == TIME_NUMBER)
        choose_time_unit(input, found[input->time_column].first_number,
                         table_name(input, input->time_column));
    for (const GList *link = input->ahead.head; link; link = link->next)
        table_date_order_open(input, link->data);
}

void table_classify_columns(table *input)
{
    g_autofree census *found = g_new(census, input->width);
    census whole = {0};
    for (size_t column = 0; column < input->width; column++) {
        found[column] = take_census(input, column);
        whole.only_point += found[column].only_point;
        whole.only_comma += found[column].only_comma;
    }
    for (size_t index = 0; index < input->width; index++) {
        table_column *column = &input->columns[index];
        const census *own = &found[index];
        bool row_numbers = index == 0 && input->header && !column->named;
        column->numeric = !row_numbers && mostly(own->numbers + own->switches, own);
        column->decimal_mark = decimal_mark_of(decimal_mark_of(own) ? own : &whole);
    }
    find_time(input, found);
}

bool table_date_order_open(table *input, const record *row)
{
    if ((input->time != TIME_DATE && input->time != TIME_DATE_AND_CLOCK) || input->order)
        return false;
    const char *text = record_cell(row, input->time_column);
    int64_t time_ms;
    bool day_first = cell_date(text, true, &time_ms);
    if (day_first != cell_date(text, false, &time_ms))
        input->order = day_first ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
    /* Only a date that starts with one or two digits and a slash or dash is in doubt. */
    size_t digits = strspn(text, "0123456789");
    return !input->order && digits <= 2 && (text[digits] == '/' || text[digits] == '-');
}

static bool refuse_cell(const table *input, size_t column, const char *problem,
                        ferrule_error *error)
{
    g_autofree char *start = g_utf8_make_valid(table_text(input, column), -1);
    if (g_utf8_strlen(start, -1) > 40)
        *g_utf8_offset_to_pointer(start, 40) = '\0';
    return error_set(error, FERRULE_INVALID, "%s, line %zu, column %s: \"%s\" %s", input->path,
                     table_line(input), table_name(input, column), start, problem);
}

bool table_is_numeric(const table *input, size_t column)
{
    return input->columns[column].numeric;
}

bool table_number(const table *input, size_t column, double *value, ferrule_error *error)
{
    const char *text = table_text(input, column);
    char mark = input->columns[column].decimal_mark;
    if (!has_digit(text) || *text == '#') { /* a spreadsheet's #DIV/0! is no reading either */
        if (!cell_switch(text, value))
            *value = NAN;
        return true;
    }
    if (!mark && strchr(text, ','))
        return refuse_cell(input, column,
                           "may have a decimal comma or a thousands comma; save the file with "
                           "decimal points and no grouping",
                           error);
    return cell_number(text, mark == ',' ? ',' : '.', value) ||
           refuse_cell(input, column,
                       "is not a number like the others in its column; correct it or empty it",
                       error);
}

bool table_has_time(const table *input)
{
    return input->time != TIME_NONE;
}

static bool refuse_time(const table *input, size_t column, ferrule_error *error)
{
    return refuse_cell(input, column, "is not a time; write it as 2024-02-01 13:30:00", error);
}

static bool read_date(const table *input, int64_t *time_ms, ferrule_error *error)
{
    const char *text = table_text(input, input->time_column);
    int64_t swapped_ms;
    if (!cell_date(text, input->order == ORDER_DAY_FIRST, time_ms))
        return refuse_time(input, input->time_column, error);
    if (!input->order && cell_date(text, true, &swapped_ms) && swapped_ms != *time_ms)
        return refuse_cell(input, input->time_column,
                           "may have the day or the month first; write dates as 2024-02-01", error);
    return true;
}

static bool read_number_as_time(const table *input, int64_t *time_ms, ferrule_error *error)
{
    double value;
    if (!table_number(input, input->time_column, &value, error))
        return false;
    value = value * input->time_unit_ms + input->time_origin_ms;
    if (!(fabs(value) < 1e15))
        return refuse_time(input, input->time_column, error);
    *time_ms = llround(value);
    return true;
}

bool table_time(const table *input, int64_t *time_ms, ferrule_error *error)
{
    if (input->time == TIME_NONE)
        return error_set(error, FERRULE_INVALID, "%s has no column of times; add one", input->path);
    if (input->time == TIME_NUMBER)
        return read_number_as_time(input, time_ms, error);
    int64_t date_ms = 0, clock_ms = 0;
    size_t clock_column = input->time_column + (input->time == TIME_DATE_AND_CLOCK);
    if (input->time != TIME_CLOCK && !read_date(input, &date_ms, error))
        return false;
    if (input->time != TIME_DATE && !cell_clock(table_text(input, clock_column), &clock_ms))
        return refuse_time(input, clock_column, error);
    *time_ms = date_ms + clock_ms;
    return true;
}
