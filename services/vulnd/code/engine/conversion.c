#include "services/vulnd/code/engine/conversion.h"

#include <glib.h>
#include <string.h>

static int64_t read_amount(const char **at, conversion *made)
{
    if (**at == '*') {
        ++*at;
        made->stars++;
        return -1;
    }
    int64_t amount = -1;
    for (; g_ascii_isdigit(**at); ++*at)
        amount = MIN(MAX(amount, 0) * 10 + (**at - '0'), INT32_MAX);
    return amount;
}

static void read_modifiers(const char **at, conversion *made, bool scanning)
{
    for (; **at && strchr(scanning ? "hlLjztm" : "hlLjzt", **at); ++*at) {
        if (**at == 'm')
            made->allocates = true;
        else
            made->size = **at != 'h' ? 8 : made->size ? 1 : 2;
    }
}

conversion conversion_next(const char **format, bool scanning)
{
    conversion made = {.precision = -1};
    const char *at = *format;
    for (; *at && (*at != '%' || at[1] == '%'); at += *at == '%' ? 2 : 1)
        made.literal_length++;
    if (*at) {
        at += 1 + strspn(at + 1, scanning ? "" : "-+ #0'");
        made.width = read_amount(&at, &made);
        if (scanning && made.stars)
            made.width = read_amount(&at, &made);
        if (*at == '.') {
            at++;
            made.precision = read_amount(&at, &made);
        }
        read_modifiers(&at, &made, scanning);
        made.letter = *at;
        made.is_unusual = !*at || !strchr("diuoxXcspnfFeEgGaA[qQ", *at);
        at += *at != '\0';
    }
    if (made.letter == '[') {
        at += *at == '^';
        at = strchrnul(at + (*at == ']'), ']');
        at += *at != '\0';
    }
    *format = at;
    return made;
}
