/* One JSON object a line on stderr. After the message come pairs of strings, a key and a value:
 *
 *     log_warning("broker lost", "broker", name, "queued", LOG_NUMBER(count));
 *
 * Any thread may log. Never log a payload or a key. */
#ifndef RUNTIME_LOG_H
#define RUNTIME_LOG_H

#include <glib.h>
#include <stdint.h>

#include <ferrule/error.h>

void log_write(const char *level, const char *message, ...) G_GNUC_NULL_TERMINATED;

#define log_info(...) log_write("info", __VA_ARGS__, NULL)
#define log_warning(...) log_write("warning", __VA_ARGS__, NULL)
#define log_error(...) log_write("error", __VA_ARGS__, NULL)

const char *log_number(char text[24], int64_t number);
#define LOG_NUMBER(number) log_number((char[24]){0}, (int64_t)(number))

/* For what may fail again and again: says whether to log it now, at most every ten seconds. */
bool log_is_due(int64_t *next_ms);

#endif
