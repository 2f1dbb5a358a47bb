#include "common/runtime/log.h"

#include <stdio.h>

#include "common/runtime/times.h"
#include "common/sdk/member/json.h"

void log_write(const char *level, const char *message, ...)
{
    g_autoptr(json_t) line =
        json_pack("{ss ss ss* ss}", "time", times_format(clock_wall_ms()).text, "level", level,
                  "service", g_get_prgname(), "message", message);
    va_list pairs;
    va_start(pairs, message);
    for (const char *key; (key = va_arg(pairs, const char *));) {
        g_autofree char *value = g_utf8_make_valid(va_arg(pairs, const char *), -1);
        json_object_set_new(line, key, json_string(value));
    }
    va_end(pairs);
    g_autofree char *text = json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII);
    fprintf(stderr, "%s\n", text);
}

const char *log_number(char text[24], int64_t number)
{
    snprintf(text, 24, "%" G_GINT64_FORMAT, number);
    return text;
}

bool log_is_due(int64_t *next_ms)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms < *next_ms)
        return false;
    *next_ms = now_ms + 10 * 1000;
    return true;
}
