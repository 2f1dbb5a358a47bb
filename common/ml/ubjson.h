/* Universal Binary JSON (ubjson.org), as far as XGBoost uses it. */
#ifndef ML_UBJSON_H
#define ML_UBJSON_H

#include "common/sdk/member/json.h"

/* NULL if it is damaged. A number that is not finite reads as null. */
json_t *ubjson_parse(bytes content);

void ubjson_put_key(GByteArray *out, const char *key);
void ubjson_put_text(GByteArray *out, const char *key, const char *text);

/* Writes `marks`, such as "{" or "[]", after the key if there is one. */
void ubjson_put_marks(GByteArray *out, const char *key, const char *marks);

/* Starts a list of `count` numbers of a type: 'U', 'l' or 'L' for integers, or 'd' for floats. */
void ubjson_put_list(GByteArray *out, const char *key, char type, size_t count);
void ubjson_put_number(GByteArray *out, char type, double number);

#endif
