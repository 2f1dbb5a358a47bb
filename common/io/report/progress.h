/* Shows how far a long job has come. A terminal gets one bar, redrawn in place and erased at the
 * end; a file or pipe gets a line at each tenth. Every call accepts NULL and then does nothing. */
#ifndef REPORT_PROGRESS_H
#define REPORT_PROGRESS_H

#include <glib.h>
#include <stdio.h>

typedef struct progress progress;

progress *progress_new(FILE *out);
void progress_free(progress *bar);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(progress, progress_free)

/* `share_done` is from 0 to 1, and `activity` says what is under way. Cheap when nothing shown
 * would change. */
void progress_show(progress *bar, double share_done, const char *activity);

#endif
