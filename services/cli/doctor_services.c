/* Checks on what the running services say of themselves. */
#include "common/runtime/survey.h"
#include "services/cli/doctor.h"
#include "services/cli/stack.h"

enum { MAX_SKEW_MS = 2000, SPOOL_WARNING_PERCENT = 25, MAX_BACKLOG_BATCHES = 1000 };

void doctor_check_services(doctor *visit)
{
    if (!visit->services) {
        doctor_problem(visit, "start the deployment; if it is running, see logs/nats-server.log",
                       "%s", visit->no_bus.message);
        return;
    }
    for (const char *const *name = stack_services; *name; name++) {
        g_autofree char *fix = g_strdup_printf("see why in logs/%s.log, and start it", *name);
        if (!survey_find(visit->services, *name))
            doctor_problem(visit, fix, "%s does not answer", *name);
    }
    for (guint i = 0; i < visit->services->len; i++) {
        const pb_service_status *status = visit->services->pdata[i];
        if (*status->problem)
            doctor_problem(visit, "remove that cause; the service then recovers by itself",
                           "%s is not ready: %s", status->service, status->problem);
        else
            doctor_fine(visit, "%s %s is ready", status->service, status->version);
    }
}

/* A service read its clock at some moment between the question and the last answer. */
void doctor_check_clocks(doctor *visit)
{
    for (const char *const *name = stack_services; *name; name++)
        if (!visit->services || !survey_find(visit->services, *name))
            doctor_unknown(visit, "start it, and run this again", "%s cannot be asked the time",
                           *name);
    for (guint i = 0; visit->services && i < visit->services->len; i++) {
        const pb_service_status *status = visit->services->pdata[i];
        double ahead = ((double)status->time_ms - (double)visit->answered_ms) / 1000,
               behind = ((double)visit->asked_ms - (double)status->time_ms) / 1000;
        if (MAX(ahead, behind) * 1000 > MAX_SKEW_MS)
            doctor_problem(visit, "have both machines follow one time server, with chrony or ntpd",
                           "the clock of %s is %.0f s %s this machine's", status->service,
                           MAX(ahead, behind), ahead > 0 ? "ahead of" : "behind");
        else
            doctor_fine(visit, "the clock of %s is within %.2f s of this machine's",
                        status->service, -MIN(ahead, behind));
    }
}

static void judge_spool_figure(doctor *visit, const char *name, int64_t value)
{
    g_auto(GStrv) parts = g_strsplit(name, "\"", 3);
    const char *spool = parts[0] ? parts[1] : NULL;
    if (!spool || g_str_has_suffix(spool, ".refused")) /* that kind holds no messages */
        return;
    int64_t capacity = (int64_t)visit->bridge->spool_megabytes << 20;
    bool is_depth = g_str_has_prefix(name, "ferrule_spool_waiting_bytes");
    g_autofree char *waiting = g_format_size_full((guint64)value, G_FORMAT_SIZE_IEC_UNITS);
    if (is_depth && value > capacity / 100 * SPOOL_WARNING_PERCENT)
        doctor_problem(visit,
                       "bring back NATS or the broker that it feeds; at 75% the bridge leaves "
                       "messages with their broker",
                       "the spool %s holds %s of %u MiB", spool, waiting,
                       visit->bridge->spool_megabytes);
    else if (is_depth)
        doctor_fine(visit, "the spool %s holds %s of %u MiB", spool, waiting,
                    visit->bridge->spool_megabytes);
    else if (value && g_str_has_prefix(name, "ferrule_spool_damaged_bytes_total"))
        doctor_problem(visit, "check the disk under the bridge's state_folder",
                       "%s of the spool %s were damaged, and skipped", waiting, spool);
    else if (value && g_str_has_prefix(name, "ferrule_spool_dropped_total"))
        doctor_problem(visit, "see why in the bridge's log, under \"dropped a message\"",
                       "the spool %s has dropped %" G_GINT64_FORMAT " messages", spool, value);
}

/* A spool matters most when NATS is down, and then the bridge can only be asked over HTTP. */
static bool judge_spools_by_metrics(doctor *visit)
{
    const char *listen = visit->bridge->service.http.listen;
    g_autofree char *url = listen ? g_strdup_printf("http://%s/metrics", listen) : NULL;
    g_autofree char *page = url ? doctor_fetch_page(url) : NULL;
    g_auto(GStrv) lines = g_strsplit(page ? page : "", "\n", -1);
    for (char **line = lines; *line; line++)
        if (strchr(*line, ' '))
            judge_spool_figure(visit, *line, g_ascii_strtoll(strrchr(*line, ' '), NULL, 10));
    return page != NULL;
}

static void check_spools(doctor *visit)
{
    if (!visit->bridge) {
        doctor_blocked(visit, &visit->no_bridge_config);
    } else if (visit->services && survey_find(visit->services, "smqtt-bridge")) {
        for (guint i = 0; i < visit->services->len; i++) {
            const pb_service_status *status = visit->services->pdata[i];
            for (size_t f = 0; f < status->n_figures; f++)
                judge_spool_figure(visit, status->figures[f]->name, status->figures[f]->value);
        }
    } else if (!judge_spools_by_metrics(visit)) {
        doctor_unknown(visit, "start it, and run this again",
                       "smqtt-bridge cannot be asked about its spools");
    }
}

void doctor_check_queues(doctor *visit)
{
    check_spools(visit);
    if (!visit->services || !survey_find(visit->services, "anomalyd")) {
        doctor_unknown(visit, "start it, and run this again",
                       "anomalyd cannot be asked about its backlog");
        return;
    }
    int64_t backlog = 0;
    for (guint i = 0; i < visit->services->len; i++)
        backlog += survey_figure(visit->services->pdata[i], "ferrule_anomalyd_backlog_batches");
    if (backlog > MAX_BACKLOG_BATCHES)
        doctor_problem(visit, "if that does not fall, run more replicas or monitor fewer topics",
                       "anomalyd has %" G_GINT64_FORMAT " batches yet to read", backlog);
    else
        doctor_fine(visit, "anomalyd has %" G_GINT64_FORMAT " batches yet to read", backlog);
}
