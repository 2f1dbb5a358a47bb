/* Turns a message's bytes into named readings: a bare number, JSON of any nesting, or SenML. */
#ifndef DETECT_PAYLOAD_H
#define DETECT_PAYLOAD_H

#include <glib.h>

#include "services/anomalyd/detect/monitor.h"

enum { PAYLOAD_MAX_NAME = 200, PAYLOAD_MAX_DEPTH = 16 };

typedef struct {
    double value; /* NAN if the device has none to give */
    int64_t time_ms;
    char name[PAYLOAD_MAX_NAME + 1];
} payload_reading;

/* Reused from message to message, so that parsing allocates nothing. Start with it zeroed. */
typedef struct {
    payload_reading *readings;
    size_t count, capacity;
    size_t dropped; /* readings past MONITOR_MAX_FIELDS, or with too long a name */
    int64_t time_ms;
} payload;

typedef enum {
    PAYLOAD_UNREADABLE,
    PAYLOAD_READINGS,
    PAYLOAD_UNAVAILABLE, /* the whole message says that there is no reading */
} payload_result;

payload_result payload_parse(payload *out, const uint8_t *data, size_t size, int64_t time_ms);
void payload_clear(payload *out);

/* For the parsers of each format */

void payload_start(payload *out, int64_t time_ms);
void payload_add(payload *out, const char *name, size_t length, double value, int64_t time_ms);

/* A number or an on/off word, or else NAN. */
double payload_word_value(const char *text, size_t length);

bool payload_parse_json(payload *out, const char *text, size_t size);

/* False, with nothing added, if the text is not a SenML pack. */
bool payload_parse_senml(payload *out, const char *text, size_t size);

#endif
