/* An assessment, for people. */
#ifndef ASSESS_PRESENT_H
#define ASSESS_PRESENT_H

#include "common/sdk/member/json.h"

/* These are AssessParameters.format's numbers. */
typedef enum { PRESENT_JSON, PRESENT_TEXT, PRESENT_HTML } presentation;

/* Free the result with g_free. */
char *present(const json_t *assessment, presentation form);

#endif
