/* What Ferrule's own programs need of a client beyond its public interface. */
#ifndef SDK_CLIENT_H
#define SDK_CLIENT_H

#include <ferrule/ferrule.h>

#include "common/sdk/mqtt/link.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ferrule_client, ferrule_close)

/* ferrule_subscribe, with any of the link's flags. */
MUST_CHECK bool client_subscribe(ferrule_client *client, const char *filter, int flags,
                                 ferrule_error *error);

mqtt_link *client_link(const ferrule_client *client);

/* The maximum age of a group of commands that the filter touches, or 0. */
uint32_t client_max_age(ferrule_client *client, const char *filter);

#endif
