/* MQTT topics and filters (MQTT 5.0, section 4.7). */
#ifndef CORE_TOPIC_H
#define CORE_TOPIC_H

#include <stdbool.h>

#define TOPIC_KEY_ROOT "gkd/"
#define TOPIC_KEY_REQUEST TOPIC_KEY_ROOT "request"
#define TOPIC_KEY_NOTICE TOPIC_KEY_ROOT "notice"
#define TOPIC_KEY_REPLY TOPIC_KEY_ROOT "reply/" /* and the member's number */

/* Mosquitto drops a client that goes much deeper, which would then send the same again. */
enum { TOPIC_MAX_LEVELS = 200 };

/* Well-formed UTF-8 within the limits, with no character that lets a broker drop the link. */
bool topic_is_valid(const char *topic);
bool topic_filter_is_valid(const char *filter);

/* Topics under gkd/ carry key messages and belong to no group. */
bool topic_is_internal(const char *topic);

/* Whether some topic matches both. A topic is a filter that matches only itself. */
bool topic_filters_overlap(const char *one, const char *other);

bool topic_matches(const char *filter, const char *topic);

/* `filters` ends with NULL. */
bool topic_matches_any(char *const *filters, const char *topic);

#endif
