/* Brings a site's broker, NATS and services up. */
#ifndef CLI_STACK_H
#define CLI_STACK_H

#include "services/cli/site.h"
#include "services/cli/supervisor.h"

/* Returns once every service is ready, or the supervisor has been told to stop. */
MUST_CHECK bool stack_start(const site *home, supervisor *keeper, ferrule_error *error);

/* Whether this process could listen on that port of the loopback address. */
bool stack_port_is_free(int port);

/* The services that make a deployment, ended by NULL. */
extern const char *const stack_services[];

#endif
