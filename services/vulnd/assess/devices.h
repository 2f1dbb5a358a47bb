/* The things to assess, from wherever they were listed. */
#ifndef ASSESS_DEVICES_H
#define ASSESS_DEVICES_H

#include <glib.h>

#include "common/sdk/member/error.h"

enum { DEVICES_MAX = 100 * 1000, DEVICE_NAME_MAX = 256, DEVICE_TEXT_MAX = 8192 };

/* Any field may be NULL going in; in a list, each is valid UTF-8 and at worst empty. */
typedef struct {
    const char *name; /* what its owner calls it */
    const char *vendor, *model, *firmware;
    const char *cpe; /* replaces the vendor and model, and supplies a missing version */
    const char *text;
    bool vendor_is_hint; /* a supplier or a scanner's guess, who may not be the maker */
} device;

typedef struct {
    GArray *items; /* of device */
    GStringChunk *strings;
} device_list;

device_list *device_list_new(void);
void device_list_free(device_list *devices);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(device_list, device_list_free)

/* Copies the device. */
MUST_CHECK bool device_list_add(device_list *devices, device item, ferrule_error *error);

/* Adds those of an inventory table, nmap's XML, or CycloneDX in JSON or XML. */
MUST_CHECK bool device_list_parse(device_list *devices, bytes content, const char *name,
                                  ferrule_error *error);

/* The readers behind that. */
typedef bool device_reader(device_list *devices, bytes content, const char *name,
                           ferrule_error *error);
device_reader devices_read_inventory, devices_read_json, devices_read_xml;

#endif
