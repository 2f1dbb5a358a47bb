/* Reading other people's JSON, in which any field may be missing or of another type. */
#ifndef DATA_JSON_FIELDS_H
#define DATA_JSON_FIELDS_H

#include "common/sdk/member/json.h"

/* A string member, or "". */
static inline const char *json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool json_text_is(const json_t *object, const char *key, const char *expected)
{
    return strcmp(json_text(object, key), expected) == 0;
}

/* A whole number, or 0. */
static inline int json_whole(const json_t *object, const char *key)
{
    return (int)json_integer_value(json_object_get(object, key));
}

/* Loops with `item` over an array that is a member of `object`. */
#define JSON_EACH(item, object, key)                                                               \
    for (size_t item##_index = 0;                                                                  \
         ((item) = json_array_get(json_object_get(object, key), item##_index)); item##_index++)

#endif
