/* Which columns hold the time, and each row's time. */
#include <math.h>
#include <string.h>

#include "common/io/table_private.h"

#define DAY_MS INT64_C(86400000)

static const char not_a_time[] = "is not a time; write it as 2024-02-01 13:30:00";
static const char day_or_month[] = "may have the day or the month first; write dates as 2024-02-01";
static const char day_or_year[] = "may have the year first or last; write dates as 2024-02-01";

/* Whether the name is such as "Time Stamp (UTC)" or "time_ms". `unit_ms` gets the unit that it
 * gives, or 0. */
static bool read_time_name(const char *name, double *unit_ms)
{
    static const char stems[] = "date time datetime timestamp ts epoch unixtime elapsed "
                                "elapsedtime datum zeit zeitstempel";
    static const struct {
        const char *suffix;
        double ms;
    } units[] = {{"", 0},   {"utc", 0}, {"local", 0}, {"ns", 1e-6}, {"us", 1e-3},
                 {"ms", 1}, {"s", 1e3}, {"sec", 1e3}, {"min", 6e4}, {"h", 36e5}};
    if (cell_is_among(name, strlen(name), "times dates epochs")) /* these count something */
        return false;
    char key[24];
    size_t length = 0;
    for (; *name && length < sizeof key - 1; name++)
        if (!strchr(" _-./()[]", *name))
            key[length++] = g_ascii_tolower(*name);
    key[length] = '\0';
    for (size_t index = 0; index < G_N_ELEMENTS(units); index++) {
        if (g_str_has_suffix(key, units[index].suffix) &&
            cell_is_among(key, length - strlen(units[index].suffix), stems)) {
            *unit_ms = units[index].ms;
            return true;
        }
    }
    return false;
}

bool table_is_time_name(const char *name)
{
    return read_time_name(name, &(double){0});
}

/* What the cells of one column could be read as. */
typedef struct {
    size_t with_digits, numbers, clocks, dates, compact_dates;
    bool has_times_of_day; /* some date is not at midnight */
    double first_number;
} census;

static void count_cell(const char *text, bool has_time_name, census *found)
{
    double value;
    int64_t time_ms = 0;
    found->with_digits++;
    bool is_number = cell_number(text, '.', &value) || cell_number(text, ',', &value);
    if (is_number && found->numbers++ == 0)
        found->first_number = value;
    if (!is_number && cell_clock(text, &(int64_t){0}))
        found->clocks++;
    else if (!is_number && cell_is_date(text, &time_ms))
        found->dates++;
    else if (!is_number || has_time_name)
        found->compact_dates += cell_compact_date(text, &time_ms);
    found->has_times_of_day |= time_ms % DAY_MS != 0;
}

static time_form form_of(const table *input, size_t column, census *found)
{
    enum { CELLS_ENOUGH = 100 };
    bool has_time_name = table_is_time_name(table_name(input, column));
    for (const GList *link = input->ahead.head; link && found->with_digits < CELLS_ENOUGH;
         link = link->next)
        if (cell_has_digit(record_cell(link->data, column)))
            count_cell(record_cell(link->data, column), has_time_name, found);
    size_t half = found->with_digits / 2;
    if (found->dates > half || found->compact_dates > half)
        return found->dates > half ? TIME_DATE : TIME_COMPACT;
    if (found->clocks > half)
        return TIME_CLOCK;
    if (!has_time_name || found->with_digits == 0)
        return TIME_NONE;
    return found->numbers > half ? TIME_NUMBER : TIME_UNREADABLE;
}

/* Unless the name gives the unit, the first value's size does: a spreadsheet's days since 1900, or
 * Unix time in seconds down to nanoseconds. Any other small number counts seconds. */
static void choose_unit(table_clock *time, double first, const char *name)
{
    const double days_1900_to_1970 = 25569;
    if (read_time_name(name, &time->unit_ms) && time->unit_ms > 0)
        return;
    time->unit_ms = 1000;
    if (first > days_1900_to_1970 && first < 3 * days_1900_to_1970) {
        time->unit_ms = DAY_MS;
        time->origin_ms = -days_1900_to_1970 * DAY_MS;
    }
    while (first * time->unit_ms > 1e14)
        time->unit_ms /= 1000;
}

/* A column named as the time goes before one that merely holds dates, such as a sensor's last
 * calibration; but any date goes before a count of seconds or a bare clock. */
static int rank_of(time_form form, const char *name, const census *found)
{
    if (form < TIME_COMPACT)
        return (int)form;
    return TIME_DATE + 2 * table_is_time_name(name) + found->has_times_of_day;
}

void table_find_time(table *input)
{
    table_clock *time = &input->time;
    census best = {0};
    int best_rank = 0;
    for (size_t column = 0; column < input->width; column++) {
        census found = {0};
        time_form form = form_of(input, column, &found);
        if (form != TIME_NONE)
            input->columns[column].content = HOLDS_TIMES;
        if (form == TIME_CLOCK &&
            (!time->has_clock_column || table_is_time_name(table_name(input, column)))) {
            time->has_clock_column = true;
            time->clock_column = column;
        }
        int rank = rank_of(form, table_name(input, column), &found);
        if (rank > best_rank) {
            best_rank = rank;
            best = found;
            time->form = form;
            time->column = column;
        }
    }
    time->has_clock_column &= time->form >= TIME_COMPACT && !best.has_times_of_day;
    if (time->form == TIME_NUMBER)
        choose_unit(time, best.first_number, table_name(input, time->column));
    for (const GList *link = input->ahead.head; link && !time->knows_order; link = link->next)
        table_date_order_open(input, link->data);
}

/* Only a date that starts with one or two digits, a slash or dash, and a digit is in doubt. */
static bool has_open_order(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits <= 2 && (text[digits] == '/' || text[digits] == '-') &&
           g_ascii_isdigit(text[digits + 1]);
}

bool table_date_order_open(table *input, const record *row)
{
    table_clock *time = &input->time;
    const char *text = record_cell(row, time->column);
    if (time->form != TIME_DATE || time->knows_order || !has_open_order(text))
        return false;
    int64_t time_ms;
    bool day_first = cell_date(text, DATE_DAY_FIRST, &time_ms);
    time->knows_order = day_first != cell_date(text, DATE_MONTH_FIRST, &time_ms);
    time->order = day_first ? DATE_DAY_FIRST : DATE_MONTH_FIRST;
    return !time->knows_order;
}

void table_set_date_order(table *input, date_order order)
{
    input->time.order = order;
    input->time.knows_order = input->time.was_told_order = true;
}

/* 24-01-13 is as often year first as year last. 24/01/13 seldom is, and then it shows: the next day
 * seems to come a year later. */
static bool may_have_year_first(const table_clock *time, const char *text, int64_t time_ms)
{
    bool leaps_a_year =
        time->has_begun && llabs(llabs(time_ms - time->row_ms) - 365 * DAY_MS) <= 2 * DAY_MS;
    int64_t other_ms;
    return (leaps_a_year || (has_open_order(text) && text[2] == '-')) &&
           cell_date(text, DATE_YEAR_FIRST, &other_ms) && other_ms != time_ms;
}

/* These return what is wrong with the current row's time, or NULL. */

static const char *read_date(table *input, int64_t *time_ms)
{
    const table_clock *time = &input->time;
    const char *text = table_text(input, time->column);
    int64_t other_ms;
    bool is_open = table_date_order_open(input, input->row);
    if (!cell_date(text, time->order, time_ms))
        return cell_is_date(text, time_ms) && !time->was_told_order && !time->has_begun
                   ? day_or_year
                   : not_a_time;
    if (is_open && cell_date(text, DATE_MONTH_FIRST, &other_ms) && other_ms != *time_ms)
        return day_or_month;
    return !time->was_told_order && may_have_year_first(time, text, *time_ms) ? day_or_year : NULL;
}

static const char *read_number(const table *input, int64_t *time_ms)
{
    double value;
    if (!table_number(input, input->time.column, &value, NULL))
        return not_a_time;
    value = value * input->time.unit_ms + input->time.origin_ms;
    if (!(fabs(value) < 1e15))
        return not_a_time;
    *time_ms = llround(value);
    return NULL;
}

/* With no date, a clock that goes back by over half a day has passed midnight. */
static const char *read_clock(const table *input, int64_t *time_ms)
{
    const table_clock *time = &input->time;
    if (!cell_clock(table_text(input, time->column), time_ms))
        return not_a_time;
    if (time->has_begun)
        *time_ms += (time->row_ms - *time_ms + DAY_MS / 2 - 1) / DAY_MS * DAY_MS;
    return NULL;
}

static const char *read_time_column(table *input, int64_t *time_ms)
{
    switch (input->time.form) {
    case TIME_DATE:
        return read_date(input, time_ms);
    case TIME_COMPACT:
        return cell_compact_date(table_text(input, input->time.column), time_ms) ? NULL
                                                                                 : not_a_time;
    case TIME_CLOCK:
        return read_clock(input, time_ms);
    case TIME_NUMBER:
        return read_number(input, time_ms);
    default:
        return not_a_time;
    }
}

void table_follow_time(table *input)
{
    table_clock *time = &input->time;
    int64_t time_ms = 0, clock_ms = 0;
    time->problem = read_time_column(input, &time_ms);
    time->problem_column = time->column;
    if (!time->problem && time->has_clock_column &&
        !cell_clock(table_text(input, time->clock_column), &clock_ms)) {
        time->problem = not_a_time;
        time->problem_column = time->clock_column;
    }
    if (!time->problem) {
        time->row_ms = time_ms + clock_ms;
        time->has_begun = true;
    }
}

bool table_has_time(const table *input)
{
    return input->time.form != TIME_NONE;
}

bool table_date_is_ambiguous(const table *input)
{
    return input->time.problem == day_or_month || input->time.problem == day_or_year;
}

bool table_time(const table *input, int64_t *time_ms, ferrule_error *error)
{
    if (!table_has_time(input))
        return error_set(error, FERRULE_INVALID, "%s has no column of times; add one", input->path);
    if (input->time.problem)
        return table_refuse_cell(input, input->time.problem_column, input->time.problem, error);
    *time_ms = input->time.row_ms;
    return true;
}
