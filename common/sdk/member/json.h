/* Jansson, with g_autoptr(json_t), and what Ferrule's small JSON files have in common. */
#ifndef SDK_JSON_H
#define SDK_JSON_H

#include <glib.h>
#include <jansson.h>

#include "common/sdk/member/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

json_t *json_hex(const uint8_t *data, size_t size);

/* True if `value` is a string that spells exactly `size` bytes. */
MUST_CHECK bool json_hex_value(const json_t *value, uint8_t *out, size_t size);

/* A document is an object whose "format" names what it is and its version: "ferrule-identity/1". */
MUST_CHECK json_t *json_document_parse(bytes text, const char *origin, const char *format,
                                       ferrule_error *error);
MUST_CHECK json_t *json_document_load(const char *path, const char *format, ferrule_error *error);
MUST_CHECK bool json_document_save(const char *path, const json_t *document, ferrule_error *error);

#endif
