/* Reads YAML into a struct, by a table. Anything that the table does not allow is an error that
 * names the file, line and key. Each key can be overridden from the environment: with the prefix
 * FERRULE_KEYD, bus.url is FERRULE_KEYD_BUS_URL, and brokers[0].url is ..._BROKERS_0_URL. */
#ifndef RUNTIME_CONFIG_H
#define RUNTIME_CONFIG_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef enum {
    CONFIG_TEXT,     /* char *; NULL if absent */
    CONFIG_PATH,     /* char *, made absolute from the file's folder */
    CONFIG_NUMBER,   /* uint32_t, within `least` and `most` */
    CONFIG_DURATION, /* uint32_t seconds */
    CONFIG_LENGTH,   /* the same, and not 0 */
    CONFIG_TIME,     /* int64_t milliseconds */
    CONFIG_FLAG,     /* bool */
    CONFIG_CHOICE,   /* uint32_t: the position in `choices`, from 1 */
    CONFIG_TEXTS,    /* char **, ended by NULL and never NULL itself; one text is a list of one */
    CONFIG_PATHS,    /* the same, each made absolute */
    CONFIG_SECTION,  /* a struct described by `fields` */
    CONFIG_LIST,     /* GPtrArray * of structs of `size` bytes described by `fields` */
} config_type;

/* Tables end with a NULL key. */
typedef struct config_field {
    const char *key;
    config_type type;
    size_t offset;
    const char *fallback; /* read as if it had been written */
    bool required;
    uint32_t least, most;
    const char *const *choices;
    const struct config_field *fields;
    size_t size;
    /* For texts: NULL if the value will do, or else what it should have been. */
    const char *(*check)(const char *value);
} config_field;

#define CONFIG_FIELD(owner, name, kind, ...)                                                       \
    {                                                                                              \
        .key = #name, .type = (kind), .offset = offsetof(owner, name), __VA_ARGS__                 \
    }

typedef struct {
    const char *origin;             /* the file's path */
    const char *environment_prefix; /* or NULL */
    const config_field *fields;
} config_source;

/* `target` starts as zeros. Clear it whether or not these succeed. With no origin, only defaults
 * and the environment count. */
MUST_CHECK bool config_load(config_source source, void *target, ferrule_error *error);
MUST_CHECK bool config_parse(config_source source, bytes text, void *target, ferrule_error *error);
void config_clear(const config_field *fields, void *target);

/* Finds `text` among `choices`, in either case, and counts from 1. `where` names it in the error.
 */
MUST_CHECK bool config_read_choice(const char *const *choices, const char *where, const char *text,
                                   uint32_t *position, ferrule_error *error);

const char *config_check_name(const char *value);
const char *config_check_filter(const char *value);

#endif
