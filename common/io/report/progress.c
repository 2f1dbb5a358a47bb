#include "common/io/report/progress.h"

#include <math.h>
#include <stdbool.h>
#include <unistd.h>

#include "common/runtime/command.h"

enum { BAR_WIDTH = 25, ACTIVITY_WIDTH = 44 }; /* the line fits 80 columns */

#define ERASE_LINE "\r\033[K"

struct progress {
    FILE *out;
    bool terminal;
    int percent;    /* as last shown */
    char *activity; /* as last shown; NULL before that */
};

progress *progress_new(FILE *out)
{
    progress *bar = g_new0(progress, 1);
    bar->out = out;
    bar->terminal = isatty(fileno(out));
    return bar;
}

void progress_free(progress *bar)
{
    if (!bar)
        return;
    if (bar->terminal && bar->activity)
        fputs(ERASE_LINE, bar->out);
    g_free(bar->activity);
    g_free(bar);
}

static bool is_news(const progress *bar, int percent, const char *activity)
{
    if (!bar->activity)
        return true;
    if (!bar->terminal)
        return percent / 10 != bar->percent / 10;
    return percent != bar->percent || !g_str_equal(activity, bar->activity);
}

void progress_show(progress *bar, double share_done, const char *activity)
{
    int percent = (int)(100 * fmin(fmax(share_done, 0), 1));
    if (!bar || !is_news(bar, percent, activity))
        return;
    bar->percent = percent;
    g_free(bar->activity);
    bar->activity = g_strdup(activity);

    g_autofree char *text = command_printable(activity);
    if (bar->terminal) {
        g_autofree char *filled = g_strnfill((size_t)percent * BAR_WIDTH / 100, '#');
        if (g_utf8_strlen(text, -1) > ACTIVITY_WIDTH)
            *g_utf8_offset_to_pointer(text, ACTIVITY_WIDTH) = '\0';
        fprintf(bar->out, ERASE_LINE "[%-*s] %3d%% %s", BAR_WIDTH, filled, percent, text);
    } else {
        fprintf(bar->out, "%3d%% %s\n", percent, text);
    }
    fflush(bar->out);
}
