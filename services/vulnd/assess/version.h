/* Decides whether a firmware version lies in a range, across the ways that vendors write them. */
#ifndef ASSESS_VERSION_H
#define ASSESS_VERSION_H

#include "services/vulnd/data/feed.h"

typedef enum {
    VERSION_EARLIER,
    VERSION_SAME,
    VERSION_BUILD_OF, /* "1.03b02" against "1.03": later, but often meant by it */
    VERSION_LATER,
    VERSION_UNORDERED, /* "jakarta" against "2.1" */
} version_order;

/* Numbers compare as numbers, so "V4.02" is "4.2.0"; "2.0rc1" comes before "2.0". */
version_order version_compare(const char *version, const char *other);

/* Whether it stands for several versions, or a spreadsheet has made a date of it: "01. Okt". */
bool version_is_vague(const char *version);

/* From the least alarming. When claims about one CVE differ, the later one here stands. */
typedef enum {
    FIT_UNSTATED, /* the range says nothing */
    FIT_BELOW,    /* only a later version is named, and this one may not have been tried */
    FIT_OUTSIDE,
    FIT_UNDECIDED, /* the version is missing, or cannot be compared */
    FIT_INSIDE,
} version_fit;

version_fit version_fit_range(const char *version, const version_range *range);

/* "from 2.0 before 2.4". Free it with g_free. */
char *version_describe(const version_range *range);

#endif
