/* The wording of prompts. {{name}} stands for a value; {{#name}}...{{/name}} is kept only if the
 * value is not empty, and {{^name}}...{{/name}} only if it is. Values are never expanded in turn.
 */
#ifndef LLM_TEMPLATE_H
#define LLM_TEMPLATE_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef enum {
    TEMPLATE_SYSTEM,
    TEMPLATE_EVIDENCE,
    TEMPLATE_EXAMPLE,
    TEMPLATE_WEAKNESSES,
    TEMPLATE_BASIC,
    TEMPLATE_CWE,
    TEMPLATE_FIX,
    TEMPLATE_RECHECK,
    TEMPLATE_GRADE,
    TEMPLATE_PROSECUTE,
    TEMPLATE_DEFEND,
    TEMPLATE_REBUT,
    TEMPLATE_PLEA,
    TEMPLATE_JUDGE,
    TEMPLATE_COUNT
} template_id;

typedef struct {
    char *texts[TEMPLATE_COUNT];
} templates;

/* The built-in ones, but for those that `folder`, which may be NULL, has a file for. */
MUST_CHECK templates *templates_load(const char *folder, ferrule_error *error);
void templates_free(templates *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(templates, templates_free)

/* "basic.txt" */
const char *template_file_name(template_id id);

/* Whether `text` may stand for that template. `origin` names it in the error. */
MUST_CHECK bool template_check(template_id id, const char *text, const char *origin,
                               ferrule_error *error);

/* Appends it to `out`. Lists of values end with a NULL name; a missing or NULL value is empty. */
typedef struct {
    const char *name, *text;
} template_value;
void template_fill(const templates *set, template_id id, const template_value *values,
                   GString *out);

#define TEMPLATE_VALUES(...) ((const template_value[]){__VA_ARGS__, {NULL, NULL}})
#define TEMPLATE_FLAG(condition) ((condition) ? "yes" : NULL)

/* What weaknesses.txt says of the class; or NULL. */
char *template_definition(const templates *set, unsigned cwe);

/* Text from outside, fenced so that it can neither end the fence nor pose as a chat's markup. NULL
 * for an empty one. */
char *template_quote(const char *text);

#endif
