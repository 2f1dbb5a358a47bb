/* Ferrule's one error convention: a call that can fail returns false or NULL and fills in a
 * ferrule_error, whose message names the thing, the cause and the next step. */
#ifndef FERRULE_ERROR_H
#define FERRULE_ERROR_H

#include <stdbool.h>

#define FERRULE_API __attribute__((visibility("default")))
#define FERRULE_MUST_CHECK __attribute__((warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    FERRULE_OK,
    FERRULE_INVALID,     /* a bad argument, file or setting */
    FERRULE_DENIED,      /* the member lacks the right, or is revoked */
    FERRULE_UNREACHABLE, /* the broker, the bus or keyd does not answer; trying again may help */
    FERRULE_SYSTEM,      /* the operating system or a library failed */
} ferrule_status;

/* Pass NULL in its place to ignore the details. */
typedef struct {
    ferrule_status status;
    char message[400];
} ferrule_error;

#ifdef __cplusplus
}
#endif
#endif
