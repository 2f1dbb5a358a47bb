#include "common/runtime/service.h"

#include <signal.h>
#include <sys/resource.h>

#include "common/runtime/command.h"
#include "common/runtime/loop.h"
#include "common/runtime/probes.h"

enum { CHECK_MS = 100 };

typedef struct {
    const service_definition *definition;
    service_context context;
    void *state;
    probes *probes;
    bus_listener *status;
    timer *check;
    event_loop *loop;
    ferrule_error problem;
    metric *ready;
    int64_t next_complaint_ms;
    bool refused;
} service;

static void check(void *context)
{
    service *running = context;
    bool was_ready = running->problem.status == FERRULE_OK;
    bool connected =
        !running->context.bus || bus_is_connected(running->context.bus, &running->problem);
    running->refused = !connected && running->problem.status == FERRULE_DENIED;
    bool ready = connected && running->definition->is_ready(running->state, &running->problem);
    if (ready)
        running->problem = (ferrule_error){0};
    *running->ready = ready;
    if (ready && !was_ready)
        log_info("ready");
    if (!ready && (was_ready || running->refused || log_is_due(&running->next_complaint_ms)))
        log_warning("not ready", "reason", running->problem.message);
    if (running->probes)
        probes_report(running->probes, running->problem.message);
    if (running->refused)
        event_loop_stop(running->loop);
}

static void on_status_request(void *context, natsMsg *taken)
{
    service *running = context;
    g_autoptr(natsMsg) request = taken;
    g_autoptr(pb_service_status) status = pb_service_status_new();
    check(running);
    message_set_text(&status->service, running->definition->name);
    message_set_text(&status->instance, running->context.instance);
    message_set_text(&status->version, FERRULE_VERSION);
    message_set_text(&status->problem, running->problem.message);
    status->time_ms = clock_wall_ms();
    metrics_describe(running->context.metrics, status);
    if (running->definition->describe)
        running->definition->describe(running->state, status);
    bus_publish(running->context.bus, natsMsg_GetReply(request), NULL, status);
}

static bool start(service *running, const service_config *config, ferrule_error *error)
{
    service_context *context = &running->context;
    running->ready = metrics_get(context->metrics, "ferrule_ready", "Whether the service is ready.",
                                 "program", running->definition->name, NULL);
    *metrics_get(context->metrics, "ferrule_build_info", "The service's version.", "program",
                 running->definition->name, "version", FERRULE_VERSION, NULL) = 1;
    if (config->http.listen &&
        !(running->probes = probes_start(config->http.listen, context->metrics, error)))
        return false;
    const service_definition *definition = running->definition;
    bool alone = definition->stands_alone && definition->stands_alone(config);
    if ((!alone && !(context->bus = bus_connect(&config->bus, BUS_EVENTUALLY, error))) ||
        !(running->state = definition->start(context, config, error)))
        return false;
    running->check = timer_new(context->loop, CHECK_MS, check, running);
    return alone || (running->status = bus_listen(context->bus, context->loop, SUBJECT_STATUS, NULL,
                                                  on_status_request, running, error));
}

static void stop(service *running)
{
    if (running->probes)
        probes_report(running->probes, "stopping");
    timer_free(running->check);
    bus_listener_free(running->status);
    if (running->state)
        running->definition->stop(running->state);
    bus_free(running->context.bus);
    probes_stop(running->probes);
}

static bool run(const service_definition *definition, const service_config *config,
                ferrule_error *error)
{
    g_autoptr(event_loop) loop = event_loop_new();
    g_autofree char *instance = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
    service running = {
        .definition = definition,
        .loop = loop,
        .context = {.loop = &loop->uv,
                    .metrics = metrics_new(),
                    .instance = instance,
                    .particulars = definition->particulars},
        .problem = {FERRULE_UNREACHABLE, "starting"},
        .next_complaint_ms = clock_steady_ms() + 5000,
    };
    bool started = start(&running, config, error);
    if (started) {
        log_info("started", "version", FERRULE_VERSION, "instance", instance);
        event_loop_run(loop);
        log_info("draining");
    }
    stop(&running);
    metrics_free(running.context.metrics);
    if (running.refused)
        *error = running.problem;
    return started && !running.refused;
}

int service_main(const service_definition *definition, int argc, char **argv)
{
    g_autofree char *path = NULL;
    gboolean only_check = FALSE;
    const GOptionEntry options[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &path, "The YAML configuration", "FILE"},
        {"check", 0, 0, G_OPTION_ARG_NONE, &only_check, "Check the configuration, and exit", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autofree char *example =
        g_strdup_printf("%s --config %s.yaml", definition->name, definition->name);
    const command_syntax syntax = {definition->name, NULL, definition->summary, example, options};
    g_auto(command_line) line = {0};
    ferrule_error error;
    if (!command_parse(&syntax, argc, argv, &line, &error))
        return command_fail(&error);

    signal(SIGPIPE, SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* memory holds keys */
    g_autofree void *config = g_malloc0(definition->config_size);
    config_source source = {path, definition->environment_prefix, definition->fields};
    bool fine = crypto_ensure(&error) && config_load(source, config, &error) &&
                (!definition->check_config || definition->check_config(config, &error)) &&
                (only_check || run(definition, config, &error));
    config_clear(definition->fields, config);
    if (fine)
        return EXIT_FINE;
    log_error("cannot run", "reason", error.message);
    return error.status == FERRULE_UNREACHABLE ? EXIT_UNREACHABLE : EXIT_USAGE;
}
