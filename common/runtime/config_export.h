/* The reverse of config_parse. */
#ifndef RUNTIME_CONFIG_EXPORT_H
#define RUNTIME_CONFIG_EXPORT_H

#include "common/runtime/config.h"
#include "common/sdk/member/json.h"

/* An object whose text reads back as the same settings. Each path among them is also added to the
 * array `paths`. */
json_t *config_export(const config_field *fields, const void *settings, json_t *paths);

#endif
