/* Common Platform Enumeration names (NIST IR 7695). */
#ifndef DATA_CPE_H
#define DATA_CPE_H

#include "common/sdk/member/error.h"

/* A field that is absent or "*" is empty. "-", which means "has none", is kept. */
typedef struct {
    char part; /* a, o or h */
    const char *vendor, *product, *version, *update;
} cpe_name;

/* Reads "cpe:2.3:o:moxa:edr-810_firmware:5.1:…", the older "cpe:/o:…", or the fields alone. It
 * unescapes in place, and `name` points into `text`. */
MUST_CHECK bool cpe_parse(char *text, cpe_name *name);

#endif
