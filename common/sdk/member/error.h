#ifndef SDK_ERROR_H
#define SDK_ERROR_H

#include "common/sdk/core/bytes.h"

/* Fills in `error`, which may be NULL. The arguments may point into its old message. */
void error_format(ferrule_error *error, ferrule_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* error_format as an expression that is false: `return error_set(error, ...);` */
#define error_set(...) (error_format(__VA_ARGS__), error_false())

static inline bool error_false(void)
{
    return false;
}

#endif
