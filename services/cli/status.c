#include "common/runtime/survey.h"
#include "common/runtime/times.h"
#include "common/sdk/core/topic.h"
#include "services/cli/commands.h"
#include "services/cli/stack.h"
#include "services/keyd/cli/orders.h"

enum { SURVEY_MS = 1500, MAX_TOPICS_SHOWN = 50 };

static const struct {
    const char *service, *figure, *meaning;
    bool even_if_zero;
} highlights[] = {
    {"keyd", "ferrule_keyd_grants_total", "grants", true},
    {"keyd", "ferrule_keyd_denials_total", "denials", false},
    {"smqtt-bridge", "ferrule_spool_delivered_total", "messages relayed", true},
    {"smqtt-bridge", "ferrule_spool_waiting_bytes", "bytes spooled", false},
    {"coap-edge", "ferrule_spool_delivered_total", "messages relayed", true},
    {"coap-edge", "ferrule_edge_observers", "observers", true},
    {"coap-edge", "ferrule_spool_waiting_bytes", "bytes spooled", false},
    {"anomalyd", "ferrule_anomalyd_series", "series", true},
    {"anomalyd", "ferrule_anomalyd_learning_series", "still learning", false},
    {"anomalyd", "ferrule_anomalyd_open_incidents", "open incidents", true},
    {"anomalyd", "ferrule_anomalyd_missed_total", "frames lost on the way", false},
    {"vulnd", "ferrule_jobs_queued", "jobs queued", true},
    {"malxd", "ferrule_jobs_queued", "jobs queued", true},
};

static void print_service(const pb_service_status *status)
{
    g_autoptr(GString) figures = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(highlights); i++) {
        int64_t value = survey_figure(status, highlights[i].figure);
        if (strcmp(highlights[i].service, status->service) == 0 &&
            (value || highlights[i].even_if_zero))
            g_string_append_printf(figures, "%s%" G_GINT64_FORMAT " %s", figures->len ? ", " : "",
                                   value, highlights[i].meaning);
    }
    command_say("%-13s %-10s %s", status->service, *status->problem ? "not ready" : "ready",
                *status->problem ? status->problem : figures->str);
}

static const char *group_covering(const pb_admin_result *overview, const char *topic)
{
    for (size_t i = 0; overview && i < overview->n_groups; i++) {
        const pb_group_settings *settings = overview->groups[i]->settings;
        for (size_t f = 0; f < settings->n_topics; f++)
            if (topic_matches(settings->topics[f], topic))
                return settings->name;
    }
    return NULL;
}

static int by_topic(const void *one, const void *other)
{
    return strcmp((*(pb_plain_topic *const *)one)->topic, (*(pb_plain_topic *const *)other)->topic);
}

static void print_unprotected(const GPtrArray *answers, const pb_admin_result *overview)
{
    g_autoptr(GPtrArray) topics = g_ptr_array_new();
    for (guint i = 0; i < answers->len; i++) {
        const pb_service_status *status = answers->pdata[i];
        for (size_t t = 0; t < status->n_unprotected; t++)
            g_ptr_array_add(topics, status->unprotected[t]);
    }
    g_ptr_array_sort(topics, by_topic);
    if (topics->len)
        printf("\nNot protected: plaintext was seen on these topics in the last day.\n");
    for (guint i = 0; i < MIN(topics->len, MAX_TOPICS_SHOWN); i++) {
        const pb_plain_topic *plain = topics->pdata[i];
        const char *group = group_covering(overview, plain->topic);
        command_say("  %-40s %8" G_GUINT64_FORMAT " on %s, %s%s", plain->topic, plain->messages,
                    plain->broker, group ? "though it is in group " : "in no group",
                    group ? group : "");
    }
    if (topics->len > MAX_TOPICS_SHOWN)
        printf("  and %u more; --json lists them all\n", topics->len - MAX_TOPICS_SHOWN);
}

static void print_text(const char *const *services, const GPtrArray *answers,
                       const pb_admin_result *overview)
{
    for (const char *const *name = services; *name; name++) {
        if (!survey_find(answers, *name))
            command_say("%-13s not running", *name);
        for (guint i = 0; i < answers->len; i++)
            if (strcmp(((pb_service_status *)answers->pdata[i])->service, *name) == 0)
                print_service(answers->pdata[i]);
    }
    if (overview)
        printf("\ngroups: %u; members: %u\n", overview->deployment->groups,
               overview->deployment->members);
    if (overview && overview->deployment->unconfirmed)
        puts("No key is granted: after the restore, check the members and run: ferrule confirm");
    print_unprotected(answers, overview);
}

static void print_json(const GPtrArray *answers, const pb_admin_result *overview, bool ready)
{
    json_t *services = json_array();
    for (guint i = 0; i < answers->len; i++)
        json_array_append_new(services, message_to_json(answers->pdata[i]));
    command_print_json(json_pack("{sb so so}", "ready", ready, "services", services, "deployment",
                                 message_to_json(overview ? overview->deployment : NULL)));
}

static bool report(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    char **named = *(char ***)context;
    const char *const *services = named ? (const char *const *)named : stack_services;
    g_autoptr(GPtrArray) answers = survey_services(session->link, services, SURVEY_MS, error);
    if (!answers)
        return false;
    const pb_service_status *keyd = survey_find(answers, "keyd");
    g_autoptr(pb_admin_result) overview =
        keyd && !*keyd->problem ? orders_read_overview(session, error) : NULL;
    bool ready =
        (overview || !keyd || *keyd->problem) && survey_all_ready(answers, services, error);
    if (line->json)
        print_json(answers, overview, ready);
    else
        print_text(services, answers, overview);
    fflush(stdout);
    return ready;
}

int status_command(int argc, char **argv)
{
    char **services = NULL;
    const GOptionEntry options[] = {
        {"service", 0, 0, G_OPTION_ARG_STRING_ARRAY, &services,
         "Expect only this service to be running; may be repeated", "NAME"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {"ferrule status", NULL,
                                   "Says how the services are, and lists the topics that still "
                                   "carry plaintext.\nExits with 3 if a service is not ready.",
                                   "ferrule status", options};
    return admin_run(&syntax, argc, argv, report, &services);
}
