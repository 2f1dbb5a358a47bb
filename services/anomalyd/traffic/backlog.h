/* What one topic may send to make up for a silence, as when a line restarts or a queue drains. */
#ifndef TRAFFIC_BACKLOG_H
#define TRAFFIC_BACKLOG_H

#include <stdbool.h>
#include <stdint.h>

/* Starts as zeros. */
typedef struct {
    double messages, bytes; /* that were no part of a flood, */
    int64_t since_us;       /* from this time on */

    double owed_messages, owed_bytes;
    double usual_gap_us; /* before the silence */
    double calm_us;      /* how long it has been back at its usual pace */
} backlog;

typedef struct {
    bool by_rate, by_size; /* it does not count toward such a flood */
    bool is_hurried;       /* so its time tells nothing of when it was sent */
} backlog_excuse;

/* For each message. The one before it came at `last_us`. */
backlog_excuse backlog_take(backlog *account, int64_t last_us, int64_t now_us, double size);

/* Lets a topic with no past start as one that has restarted. */
void backlog_welcome(backlog *account);

#endif
