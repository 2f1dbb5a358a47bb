/* A member whose key messages travel over the bus instead of through a broker. Runs on a loop. */
#ifndef RUNTIME_BUS_MEMBER_H
#define RUNTIME_BUS_MEMBER_H

#include "common/runtime/bus.h"
#include "common/sdk/member/member.h"

typedef struct bus_member bus_member;

/* `options->send_key_request` is supplied here. */
MUST_CHECK bus_member *bus_member_new(bus *link, uv_loop_t *loop, const char *identity_path,
                                      const ferrule_member_options *options, ferrule_error *error);
void bus_member_free(bus_member *joined);

ferrule_member *bus_member_get(const bus_member *joined);

#endif
