/* What the parts of a report share. */
#ifndef REPORT_MARKUP_H
#define REPORT_MARKUP_H

#include "common/io/report/report.h"

enum { MARKUP_COLOURS = 8 }; /* the style sheet's classes c0 to c7 */

struct report {
    GString *html;
};

/* Appends `text`, escaped, between two pieces of trusted markup. NULL appends nothing at all. */
void markup_text(GString *html, const char *before, const char *text, const char *after);

/* Opens a figure and writes its caption. */
void markup_figure(GString *html, const char *title, bool compact);

/* One entry of a figure's legend. */
void markup_legend(GString *html, size_t index, const char *name);

#endif
