#include "services/vulnd/data/cpe.h"

#include <glib.h>

/* The ASCII character that a URI's "%2f" stands for, or 0. */
static char percent_escape(const char *text)
{
    if (text[0] != '%' || text[1] < '2' || text[1] > '7' || !g_ascii_isxdigit(text[2]))
        return 0;
    return (char)(16 * (text[1] - '0') + g_ascii_xdigit_value(text[2]));
}

static const char *take_field(char **rest, bool is_uri)
{
    char *field = *rest, *in = field, *out = field;
    while (*in && *in != ':') {
        if (is_uri && percent_escape(in)) {
            *out++ = percent_escape(in);
            in += 3;
        } else {
            in += *in == '\\' && in[1];
            *out++ = *in++;
        }
    }
    *rest = in + (*in == ':');
    *out = '\0';
    return strcmp(field, "*") == 0 ? "" : field;
}

static bool skip(char **text, const char *prefix)
{
    bool found = g_ascii_strncasecmp(*text, prefix, strlen(prefix)) == 0;
    *text += found ? strlen(prefix) : 0;
    return found;
}

bool cpe_parse(char *text, cpe_name *name)
{
    bool is_uri = skip(&text, "cpe:/");
    skip(&text, "cpe:2.3:");
    const char *part = take_field(&text, is_uri);
    name->part = g_ascii_tolower(*part);
    name->vendor = take_field(&text, is_uri);
    name->product = take_field(&text, is_uri);
    name->version = take_field(&text, is_uri);
    name->update = take_field(&text, is_uri);
    return strlen(part) == 1 && strchr("aoh", name->part) && *name->vendor;
}
