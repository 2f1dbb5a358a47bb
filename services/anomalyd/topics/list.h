/* Files of topic names, one a line. */
#ifndef TOPICS_LIST_H
#define TOPICS_LIST_H

#include <glib.h>

#include "common/sdk/member/error.h"

enum { TOPIC_LIST_MOST = 1000 * 1000 };

/* The distinct names, in the file's order, without the white space around them. There is at least
 * one, and each is UTF-8. "-" is standard input. */
MUST_CHECK GPtrArray *topic_list_read(const char *path, ferrule_error *error);
MUST_CHECK GPtrArray *topic_list_parse(bytes content, const char *name, ferrule_error *error);

#endif
