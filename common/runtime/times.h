/* Times and durations as people write them. */
#ifndef RUNTIME_TIMES_H
#define RUNTIME_TIMES_H

#include "common/sdk/member/clock.h"
#include "common/sdk/member/error.h"

/* Returned by value, so that it can stand in an argument list: times_format(ms).text */
typedef struct {
    char text[32];
} times_text;

/* 2027-01-02T08:00:00.000Z */
times_text times_format(int64_t time_ms);

/* The same, to the second; "-" for 0. */
times_text times_format_short(int64_t time_ms);

/* In the largest unit that is exact: 90s, 10m, 30d. */
times_text times_format_duration(uint64_t seconds);

/* The same; "never" for 0. */
times_text times_format_period(uint32_t seconds);

/* Seconds, or a whole number with s, m, h or d. `what` names it in the error. */
MUST_CHECK bool times_parse_duration(const char *what, const char *text, uint32_t *seconds,
                                     ferrule_error *error);

/* The same, for a duration that cannot be 0. */
MUST_CHECK bool times_parse_length(const char *what, const char *text, uint32_t *seconds,
                                   ferrule_error *error);

/* A date, which means its end, or a date and time; in UTC unless it says otherwise. Any spelling
 * that a table may have will do, if it can be read only one way. */
MUST_CHECK bool times_parse(const char *what, const char *text, int64_t *time_ms,
                            ferrule_error *error);

#endif
