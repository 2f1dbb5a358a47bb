#include "common/runtime/times.h"

#include <stdio.h>
#include <time.h>

#include "common/io/cell.h"

static const struct {
    char letter;
    uint32_t seconds;
} units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};

static size_t format_seconds(int64_t time_ms, times_text *out)
{
    time_t seconds = time_ms / 1000;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return strftime(out->text, sizeof out->text, "%Y-%m-%dT%H:%M:%S", &parts);
}

times_text times_format(int64_t time_ms)
{
    times_text out;
    size_t size = format_seconds(time_ms, &out);
    snprintf(out.text + size, sizeof out.text - size, ".%03dZ", (int)(time_ms % 1000));
    return out;
}

times_text times_format_short(int64_t time_ms)
{
    times_text out = {"-"};
    if (time_ms && format_seconds(time_ms, &out))
        g_strlcat(out.text, "Z", sizeof out.text);
    return out;
}

times_text times_format_duration(uint64_t seconds)
{
    size_t unit = 0;
    while (seconds % units[unit].seconds || (!seconds && units[unit].seconds > 1))
        unit++;
    times_text out;
    snprintf(out.text, sizeof out.text, "%" G_GUINT64_FORMAT "%c", seconds / units[unit].seconds,
             units[unit].letter);
    return out;
}

times_text times_format_period(uint32_t seconds)
{
    return seconds ? times_format_duration(seconds) : (times_text){"never"};
}

bool times_parse_duration(const char *what, const char *text, uint32_t *seconds,
                          ferrule_error *error)
{
    char *suffix;
    uint64_t count = g_ascii_strtoull(text, &suffix, 10);
    suffix += strspn(suffix, " ");
    for (size_t i = 0; g_ascii_isdigit(*text) && i < G_N_ELEMENTS(units); i++) {
        bool named = *suffix ? g_ascii_tolower(*suffix) == units[i].letter && !suffix[1]
                             : units[i].seconds == 1;
        if (named && count <= UINT32_MAX / units[i].seconds) {
            *seconds = (uint32_t)count * units[i].seconds;
            return true;
        }
    }
    return error_set(error, FERRULE_INVALID,
                     "%s: \"%.40s\" is not a duration; write one like 90s, 15m, 12h or 30d", what,
                     text);
}

bool times_parse_length(const char *what, const char *text, uint32_t *seconds, ferrule_error *error)
{
    return times_parse_duration(what, text, seconds, error) &&
           (*seconds || error_set(error, FERRULE_INVALID, "%s must be 1s or more", what));
}

bool times_parse(const char *what, const char *text, int64_t *time_ms, ferrule_error *error)
{
    enum { REST_OF_DAY_MS = 86399 * 1000 };
    int64_t day_first_ms, month_first_ms;
    bool day_first = cell_date(text, true, &day_first_ms),
         month_first = cell_date(text, false, &month_first_ms);
    int64_t read_ms = day_first ? day_first_ms : month_first ? month_first_ms : 0;
    if (read_ms <= 0 || (day_first && month_first && day_first_ms != month_first_ms))
        return error_set(
            error, FERRULE_INVALID,
            "%s: \"%.40s\" is not a date that can be read only one way; write one like "
            "2027-03-31 or 2027-03-31T17:00:00+01:00",
            what, text);
    *time_ms = read_ms + (strchr(text, ':') ? 0 : REST_OF_DAY_MS);
    return true;
}
