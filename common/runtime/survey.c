#include "common/runtime/survey.h"

#include "common/sdk/member/clock.h"

enum { STRAGGLER_MS = 30 };

const pb_service_status *survey_find(const GPtrArray *answers, const char *service)
{
    for (guint i = 0; i < answers->len; i++)
        if (strcmp(((pb_service_status *)answers->pdata[i])->service, service) == 0)
            return answers->pdata[i];
    return NULL;
}

int64_t survey_figure(const pb_service_status *status, const char *prefix)
{
    int64_t sum = 0;
    for (size_t i = 0; i < status->n_figures; i++)
        if (g_str_has_prefix(status->figures[i]->name, prefix))
            sum += status->figures[i]->value;
    return sum;
}

/* The first that has not answered, or NULL. */
static const char *find_absent(const GPtrArray *answers, const char *const *awaited)
{
    while (*awaited && survey_find(answers, *awaited))
        awaited++;
    return *awaited;
}

bool survey_all_ready(const GPtrArray *answers, const char *const *awaited, ferrule_error *error)
{
    for (guint i = 0; i < answers->len; i++) {
        const pb_service_status *status = answers->pdata[i];
        if (*status->problem && g_strv_contains(awaited, status->service))
            return error_set(error, FERRULE_UNREACHABLE, "%s is not ready: %s", status->service,
                             status->problem);
    }
    const char *absent = find_absent(answers, awaited);
    return !absent ||
           error_set(error, FERRULE_UNREACHABLE,
                     "%s does not answer; see its log in the deployment's folder", absent);
}

GPtrArray *survey_services(bus *link, const char *const *awaited, int64_t wait_ms,
                           ferrule_error *error)
{
    g_autofree char *inbox = bus_new_inbox(link);
    g_autoptr(natsSubscription) replies =
        bus_is_connected(link, error) ? bus_subscribe(link, inbox, error) : NULL;
    if (!replies)
        return NULL;
    bus_publish_bytes(link, SUBJECT_STATUS, inbox, (bytes){0});

    GPtrArray *answers = g_ptr_array_new_with_free_func(message_free);
    for (int64_t deadline_ms = clock_steady_ms() + wait_ms;;) {
        int64_t left_ms = MIN(deadline_ms - clock_steady_ms(),
                              find_absent(answers, awaited) ? wait_ms : STRAGGLER_MS);
        g_autoptr(natsMsg) reply = NULL;
        if (left_ms <= 0 || natsSubscription_NextMsg(&reply, replies, left_ms) != NATS_OK)
            return answers;
        pb_service_status *answer = pb_service_status_unpack(bus_data(reply));
        if (answer)
            g_ptr_array_add(answers, answer);
    }
}
