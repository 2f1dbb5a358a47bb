/* A silence earns a topic twice what it would have sent at its mean rate, since that rate is only
 * an estimate. It keeps this for as long as it runs well above its usual pace, however long the
 * queue takes to drain and through any stall, and loses the rest after half a minute of calm. The
 * mean forgets what is hours old, so that nights and weekends do not lower it for long. */
#include "services/anomalyd/traffic/backlog.h"

#include <glib.h>

#include "services/anomalyd/traffic/meter.h"

enum { RESTART_MESSAGES = 4, MARGIN = 2, DRAINING_PACE = 3, HURRIED_PACE = 8, LEAST_SAMPLE = 256 };

#define SILENCE_US (2.0 * SECOND_US)
#define PATIENCE_US (20.0 * SECOND_US)
#define MEMORY_US (SECOND_US * 2 * 60 * 60)

void backlog_welcome(backlog *account)
{
    account->owed_messages = RESTART_MESSAGES;
}

static void earn(backlog *account, int64_t last_us, double silence_us)
{
    double messages = MAX(account->messages, 1);
    double gap_us =
        MAX((double)(last_us - account->since_us), silence_us / 1000 + SILENCE_US) / messages;
    double owed = MAX(RESTART_MESSAGES, MARGIN * silence_us / gap_us);
    if (owed < account->owed_messages)
        return;
    account->owed_messages = owed;
    account->owed_bytes = owed * account->bytes / messages;
    account->usual_gap_us = gap_us;
    account->calm_us = 0;
}

static void lapse(backlog *account, double gap_us)
{
    double slack_us = gap_us - account->usual_gap_us / DRAINING_PACE;
    account->calm_us = MAX(account->calm_us + CLAMP(slack_us, -SILENCE_US, SILENCE_US), 0);
    if (account->calm_us > PATIENCE_US)
        account->owed_messages = account->owed_bytes = 0;
}

static void forget_half(backlog *account, int64_t now_us)
{
    account->since_us += (now_us - account->since_us) / 2;
    account->messages /= 2;
    account->bytes /= 2;
}

static bool spend(double *owed, double amount)
{
    bool has_enough = *owed >= amount;
    *owed -= has_enough ? amount : 0;
    return has_enough;
}

backlog_excuse backlog_take(backlog *account, int64_t last_us, int64_t now_us, double size)
{
    double gap_us = (double)(now_us - last_us);
    if (account->owed_messages > 0)
        lapse(account, gap_us);
    if (gap_us >= SILENCE_US)
        earn(account, last_us, gap_us);
    if (now_us - account->since_us > MEMORY_US && account->messages > LEAST_SAMPLE &&
        account->owed_messages <= RESTART_MESSAGES)
        forget_half(account, now_us);
    bool by_rate = spend(&account->owed_messages, 1);
    return (backlog_excuse){by_rate, spend(&account->owed_bytes, size),
                            by_rate && gap_us * HURRIED_PACE < account->usual_gap_us};
}
