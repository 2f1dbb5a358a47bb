/* An alert's event in the form that each kind of destination takes. Topics and fields are chosen by
 * whoever can publish, so each form keeps them as text. */
#ifndef FORWARD_FORMAT_H
#define FORWARD_FORMAT_H

#include "services/anomalyd/cli/alert_book.h"

json_t *format_webhook(const alert *event);

/* A postableAlert of the v2 API. An open one fires for `life_ms`, unless it is sent again. */
json_t *format_alertmanager(const alert *event, int64_t now_ms, int64_t life_ms);

/* An RFC 5424 message that holds a CEF record, and ends with its only newline. */
GString *format_cef(const alert *event, const char *host, int64_t now_ms);

#endif
