#include "common/io/cell.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"

enum { NUMBER_MAX_BYTES = 80 };
enum { MINUTE_MS = 60000, HOUR_MS = 60 * MINUTE_MS, DAY_MS = 24 * HOUR_MS };

static bool skip(const char **text, const char *word)
{
    size_t length = strlen(word);
    if ((**text | ' ') != (*word | ' ') || g_ascii_strncasecmp(*text, word, length) != 0)
        return false;
    *text += length;
    return true;
}

static bool skip_space(const char **text)
{
    return skip(text, " ") || skip(text, "\u00a0") || skip(text, "\u202f");
}

static bool skip_group_mark(const char **text, char decimal_mark)
{
    return skip(text, decimal_mark == '.' ? "," : ".") || skip_space(text) || skip(text, "'") ||
           skip(text, "\u2019");
}

/* Most readings are such as -12.5. Up to 15 digits and their power of ten are exact in a double, so
 * one division rounds as strtod does. */
static bool read_short_number(const char *text, char mark, double *value)
{
    int64_t digits = 0, scale = 0;
    int count = 0;
    for (const char *at = text + (*text == '-'); *at; at++) {
        if (*at == mark && !scale) {
            scale = 1;
        } else if (g_ascii_isdigit(*at) && ++count <= 15) {
            digits = 10 * digits + (*at - '0');
            scale *= 10;
        } else {
            return false;
        }
    }
    *value = copysign((double)digits / (double)MAX(scale, 1), *text == '-' ? -1 : 1);
    return count > 0;
}

static bool read_any_number(const char *text, char mark, double *value)
{
    char plain[NUMBER_MAX_BYTES], *end = plain;
    if (skip(&text, "-") || skip(&text, "\u2212"))
        *end++ = '-';
    else
        skip(&text, "+");

    size_t digits = strspn(text, DIGITS);
    bool may_group = digits >= 1 && digits <= 3 && *text != '0';
    end = mempcpy(end, text, digits);
    text += digits;
    while (may_group && *text && skip_group_mark(&text, mark)) {
        if (strspn(text, DIGITS) != 3)
            return false;
        end = mempcpy(end, text, 3);
        text += 3;
    }
    if (*text == mark) {
        *end++ = '.';
        digits += strspn(++text, DIGITS);
    }
    if (digits == 0 || text[strspn(text, DIGITS "eE+-")] != '\0')
        return false;
    g_stpcpy(end, text);
    *value = g_ascii_strtod(plain, &end);
    return *end == '\0' && isfinite(*value);
}

bool cell_number(const char *text, char mark, double *value)
{
    if (read_short_number(text, mark, value))
        return true;
    size_t length = strlen(text);
    if (length < 2 || length >= NUMBER_MAX_BYTES)
        return false;
    bool bracketed = *text == '(' && text[length - 1] == ')';
    if (!bracketed && text[length - 1] != '-')
        return read_any_number(text, mark, value);
    char negative[NUMBER_MAX_BYTES] = "-";
    memcpy(negative + 1, text + bracketed, length - 1 - bracketed);
    return read_any_number(negative, mark, value);
}

bool cell_switch(const char *text, double *value)
{
    static const char *const words[] = {"false", "true", "off", "on", "no", "yes"};
    for (size_t index = 0; index < G_N_ELEMENTS(words); index++) {
        if (g_ascii_strcasecmp(text, words[index]) == 0) {
            *value = (double)(index % 2);
            return true;
        }
    }
    return false;
}

/* Returns how many digits it took, up to `most`. */
static int take_digits(const char **text, int most, int *value)
{
    int count = 0;
    for (*value = 0; count < most && g_ascii_isdigit(**text); count++)
        *value = *value * 10 + *(*text)++ - '0';
    return count;
}

static bool take_offset(const char **text, int64_t *offset_ms)
{
    int hours = 0, minutes = 0, sign = 0;
    skip_space(text);
    (void)(skip(text, "Z") || skip(text, "UTC") || skip(text, "GMT"));
    if (skip(text, "+"))
        sign = 1;
    else if (skip(text, "-"))
        sign = -1;
    if (sign != 0) {
        if (!take_digits(text, 2, &hours))
            return false;
        skip(text, ":");
        take_digits(text, 2, &minutes);
    }
    *offset_ms = (int64_t)sign * (hours * HOUR_MS + minutes * MINUTE_MS);
    return hours < 24 && minutes < 60;
}

static int take_milliseconds(const char **text)
{
    int fraction = 0;
    if (!skip(text, ".") && !skip(text, ","))
        return 0;
    for (int digits = take_digits(text, 3, &fraction); digits < 3; digits++)
        fraction *= 10;
    *text += strspn(*text, DIGITS);
    return fraction;
}

bool cell_clock(const char *text, int64_t *time_ms)
{
    int hour, minute, second = 0;
    if (!take_digits(&text, 2, &hour) || !skip(&text, ":") || take_digits(&text, 2, &minute) != 2)
        return false;
    if (skip(&text, ":") && take_digits(&text, 2, &second) != 2)
        return false;
    int milliseconds = take_milliseconds(&text);
    skip_space(&text);
    bool afternoon = skip(&text, "PM");
    if (afternoon || skip(&text, "AM"))
        hour = hour % 12 + (afternoon ? 12 : 0);
    int64_t offset_ms;
    if (!take_offset(&text, &offset_ms) || hour > 24 || minute > 59 || second > 60)
        return false;
    *time_ms = hour * HOUR_MS + minute * MINUTE_MS + second * 1000 + milliseconds - offset_ms;
    skip(&text, "'");
    return *text == '\0';
}

typedef struct {
    int value;
    int digits; /* 0 for a month's name */
} date_part;

static bool take_date_part(const char **text, date_part *part)
{
    static const char *const months[] = {"jan", "feb", "mar", "apr", "may", "jun",
                                         "jul", "aug", "sep", "oct", "nov", "dec"};
    part->digits = take_digits(text, 4, &part->value);
    for (int month = 0; part->digits == 0 && month < 12; month++) {
        if (skip(text, months[month])) {
            while (g_ascii_isalpha(**text))
                ++*text;
            part->value = month + 1;
            return true;
        }
    }
    return part->digits > 0;
}

static bool days_since_1970(date_part year, date_part month, date_part day, int64_t *days)
{
    enum { JULIAN_1970 = 719163 };
    if (year.digits == 2)
        year.value += year.value < 70 ? 2000 : 1900;
    if ((year.digits != 2 && year.digits != 4) || day.digits == 0 || day.value > 31 ||
        month.value > 12 ||
        !g_date_valid_dmy((GDateDay)day.value, (GDateMonth)month.value, (GDateYear)year.value))
        return false;
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, (GDateDay)day.value, (GDateMonth)month.value, (GDateYear)year.value);
    *days = (int64_t)g_date_get_julian(&date) - JULIAN_1970;
    return true;
}

static bool take_date(const char **text, date_order order, int64_t *days)
{
    date_part parts[3];
    char separator = '\0';
    for (int index = 0; index < 3; index++) {
        if (index > 0) {
            size_t gap = strspn(*text, "-/., ");
            if (gap == 0 || gap > 2)
                return false;
            separator = **text;
            *text += gap;
        }
        if (!take_date_part(text, &parts[index]))
            return false;
    }
    if (parts[0].digits && parts[1].digits && (separator == ' ' || separator == ','))
        return false;
    if (parts[0].digits == 4 || (order == DATE_YEAR_FIRST && parts[2].digits <= 2))
        return days_since_1970(parts[0], parts[1], parts[2], days);
    if (order == DATE_YEAR_FIRST)
        return false;
    if (parts[0].digits && (order == DATE_DAY_FIRST || separator == '.' || parts[1].digits == 0))
        return days_since_1970(parts[2], parts[1], parts[0], days);
    return days_since_1970(parts[2], parts[0], parts[1], days);
}

bool cell_date(const char *text, date_order order, int64_t *time_ms)
{
    int64_t days, clock_ms = 0;
    skip(&text, "'");
    if (!take_date(&text, order, &days))
        return false;
    text += strspn(text, "T_, '");
    if (*text && !cell_clock(text, &clock_ms))
        return false;
    *time_ms = days * DAY_MS + clock_ms;
    return true;
}

bool cell_is_date(const char *text, int64_t *time_ms)
{
    return cell_date(text, DATE_DAY_FIRST, time_ms) || cell_date(text, DATE_MONTH_FIRST, time_ms) ||
           cell_date(text, DATE_YEAR_FIRST, time_ms);
}

bool cell_compact_date(const char *text, int64_t *time_ms)
{
    if (strspn(text, DIGITS) < 8 || strncmp(text, "1970", 4) < 0 || strncmp(text, "2099", 4) > 0)
        return false;
    const char *clock = text + 8 + strspn(text + 8, "T_- ");
    size_t digits = strspn(clock, DIGITS);
    g_autofree char *spelt =
        digits == 4 || digits == 6
            ? g_strdup_printf("%.4s-%.2s-%.2s %.2s:%.2s%s%s", text, text + 4, text + 6, clock,
                              clock + 2, digits == 6 ? ":" : "", clock + 4)
            : g_strdup_printf("%.4s-%.2s-%.2s %s", text, text + 4, text + 6, clock);
    return cell_date(spelt, DATE_YEAR_FIRST, time_ms);
}

bool cell_is_data(const char *text)
{
    double value;
    int64_t time_ms;
    return cell_number(text, '.', &value) || cell_number(text, ',', &value) ||
           cell_is_date(text, &time_ms) || cell_clock(text, &time_ms) ||
           cell_compact_date(text, &time_ms);
}

bool cell_has_digit(const char *text)
{
    for (; *text; text = g_utf8_next_char(text))
        if (g_ascii_isdigit(*text) || (*text & 0x80 && g_unichar_isdigit(g_utf8_get_char(text))))
            return true;
    return false;
}

bool cell_is_among(const char *text, size_t length, const char *words)
{
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == length && g_ascii_strncasecmp(text, words, length) == 0)
            return true;
    }
    return false;
}
