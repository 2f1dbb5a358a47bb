#include "common/sdk/core/topic.h"

#include <string.h>

#include <ferrule/message.h>

/* Steps over one character; false if it is not one that section 1.5.4 allows and recommends. */
static bool skip_character(const char **text)
{
    static const uint32_t shortest[] = {0, 0x80, 0x800, 0x10000};
    uint32_t code = (uint8_t) * (*text)++;
    if (code < 0x80)
        return code >= 0x20 && code != 0x7F;
    if (code < 0xC0 || code > 0xF4)
        return false;
    int following = 1 + (code >= 0xE0) + (code >= 0xF0);
    code &= 0x3Fu >> following;
    for (int i = 0; i < following; i++) {
        if ((**text & 0xC0) != 0x80)
            return false;
        code = code << 6 | (*(*text)++ & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    bool noncharacter = (code >= 0xFDD0 && code <= 0xFDEF) || (code & 0xFFFE) == 0xFFFE;
    return code >= shortest[following] && code > 0x9F && code <= 0x10FFFF && !surrogate &&
           !noncharacter;
}

bool topic_filter_is_valid(const char *filter)
{
    size_t size = strlen(filter);
    if (size == 0 || size > FERRULE_MAX_TOPIC)
        return false;
    size_t levels = 1;
    for (const char *at = filter; *at;) {
        if (*at == '/' && ++levels > TOPIC_MAX_LEVELS)
            return false;
        bool starts_level = at == filter || at[-1] == '/';
        if (*at == '#' && (!starts_level || at[1]))
            return false;
        if (*at == '+' && (!starts_level || (at[1] && at[1] != '/')))
            return false;
        if (!skip_character(&at))
            return false;
    }
    return true;
}

bool topic_is_valid(const char *topic)
{
    return !strpbrk(topic, "+#") && topic_filter_is_valid(topic);
}

bool topic_is_internal(const char *topic)
{
    return strncmp(topic, TOPIC_KEY_ROOT, sizeof TOPIC_KEY_ROOT - 1) == 0;
}

bool topic_filters_overlap(const char *one, const char *other)
{
    if ((*one == '$') != (*other == '$'))
        return false; /* a leading wildcard never matches a leading $ */
    for (;;) {
        if (*one == '#' || *other == '#')
            return true;
        size_t one_size = strcspn(one, "/"), other_size = strcspn(other, "/");
        if (*one != '+' && *other != '+' &&
            (one_size != other_size || memcmp(one, other, one_size) != 0))
            return false;
        one += one_size;
        other += other_size;
        if (!*one || !*other) /* "a/#" matches "a" too */
            return *one == *other || strcmp(*one ? one : other, "/#") == 0;
        one++;
        other++;
    }
}

bool topic_matches(const char *filter, const char *topic)
{
    return !strpbrk(topic, "+#") && topic_filters_overlap(filter, topic);
}

bool topic_matches_any(char *const *filters, const char *topic)
{
    while (*filters && !topic_matches(*filters, topic))
        filters++;
    return *filters != NULL;
}
