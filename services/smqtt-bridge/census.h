/* The topics on which plaintext has been seen lately: what is not protected yet. Thread-safe. */
#ifndef BRIDGE_CENSUS_H
#define BRIDGE_CENSUS_H

#include "common/runtime/message.h"

enum { CENSUS_MAX_TOPICS = 2000, CENSUS_MAX_BYTES = 128 * 1024 };

typedef struct census census;

census *census_new(const char *broker);
void census_free(census *topics);

void census_saw_plain(census *topics, const char *topic, int64_t now_ms);
void census_saw_sealed(census *topics, const char *topic);

/* Also forgets the topics that have been quiet for a day. */
void census_describe(census *topics, int64_t now_ms, pb_service_status *status);

#endif
