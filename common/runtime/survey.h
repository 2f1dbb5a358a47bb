/* Asking the running services how they are. */
#ifndef RUNTIME_SURVEY_H
#define RUNTIME_SURVEY_H

#include "common/runtime/bus.h"

/* Every pb_service_status that comes within `wait_ms`. It stops sooner once each of the services in
 * `awaited`, which ends with NULL, has answered and the answers have dried up. */
MUST_CHECK GPtrArray *survey_services(bus *link, const char *const *awaited, int64_t wait_ms,
                                      ferrule_error *error);

/* Fails, naming one, unless each of those has answered and every answer says ready. */
MUST_CHECK bool survey_all_ready(const GPtrArray *answers, const char *const *awaited,
                                 ferrule_error *error);

/* The first answer from that service, or NULL. */
const pb_service_status *survey_find(const GPtrArray *answers, const char *service);

/* The sum of the figures whose names start with `prefix`. */
int64_t survey_figure(const pb_service_status *status, const char *prefix);

#endif
