#include "common/sdk/member/error.h"

#include <glib.h>

void error_format(ferrule_error *error, ferrule_status status, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    const char *valid_end;
    error->status = status;
    if (g_strlcpy(error->message, message, sizeof error->message) >= sizeof error->message &&
        !g_utf8_validate(error->message, -1, &valid_end))
        error->message[valid_end - error->message] = '\0'; /* never end in half a character */
}
