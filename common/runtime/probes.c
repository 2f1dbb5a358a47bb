#include "common/runtime/probes.h"

#include <microhttpd.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <uv.h>

#include "common/runtime/address.h"
#include "common/sdk/member/clock.h"

/* One host cannot take every connection, and so have a liveness probe fail. */
enum { STALLED_MS = 60 * 1000, MAX_CONNECTIONS = 64, MAX_FROM_ONE_HOST = 16, IDLE_SECONDS = 10 };

struct probes {
    struct MHD_Daemon *daemon;
    metrics *registry;
    GMutex lock;
    char *problem;
    int64_t heard_ms;
};

/* Under the names that every Prometheus client gives them. */
static void describe_process(GString *text)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    struct timeval spent;
    timeradd(&usage.ru_utime, &usage.ru_stime, &spent);
    g_string_append_printf(text,
                           "# HELP process_cpu_seconds_total User and system time.\n"
                           "# TYPE process_cpu_seconds_total counter\n"
                           "process_cpu_seconds_total %ld.%06ld\n",
                           spent.tv_sec, spent.tv_usec);
    size_t resident = 0;
    uv_resident_set_memory(&resident);
    g_string_append_printf(text,
                           "# HELP process_resident_memory_bytes Resident memory.\n"
                           "# TYPE process_resident_memory_bytes gauge\n"
                           "process_resident_memory_bytes %zu\n",
                           resident);
}

static unsigned answer(probes *server, const char *path, GString **body)
{
    if (strcmp(path, "/metrics") == 0) {
        *body = metrics_render(server->registry);
        describe_process(*body);
        return MHD_HTTP_OK;
    }
    bool readiness = strcmp(path, "/readyz") == 0;
    if (!readiness && strcmp(path, "/healthz") != 0) {
        *body = g_string_new("there is /metrics, /healthz and /readyz\n");
        return MHD_HTTP_NOT_FOUND;
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&server->lock);
    const char *problem = readiness ? server->problem : "";
    if (clock_steady_ms() - server->heard_ms > STALLED_MS)
        problem = "the event loop has stalled";
    *body = g_string_append_c(g_string_new(*problem ? problem : "ok"), '\n');
    return *problem ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method G_GNUC_UNUSED,
                                  const char *version G_GNUC_UNUSED, const char *data G_GNUC_UNUSED,
                                  size_t *size G_GNUC_UNUSED, void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) body = NULL;
    unsigned status = answer(server, path, &body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->len, body->str, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

probes *probes_start(const char *address, metrics *registry, ferrule_error *error)
{
    struct addrinfo *found = address_resolve(address);
    if (!found) {
        error_format(error, FERRULE_INVALID,
                     "http.listen is \"%s\"; write an address and port, such as 127.0.0.1:9100",
                     address);
        return NULL;
    }
    probes *server = g_new(probes, 1);
    *server = (probes){
        .registry = registry, .problem = g_strdup("starting"), .heard_ms = clock_steady_ms()};
    g_mutex_init(&server->lock);
    unsigned flags =
        MHD_USE_AUTO_INTERNAL_THREAD | (found->ai_family == AF_INET6 ? MHD_USE_IPv6 : 0);
    server->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, server, MHD_OPTION_SOCK_ADDR, found->ai_addr,
        MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
        MAX_FROM_ONE_HOST, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    freeaddrinfo(found);
    if (server->daemon)
        return server;
    error_format(error, FERRULE_INVALID,
                 "cannot listen on %s, which may be in use; change http.listen", address);
    probes_stop(server);
    return NULL;
}

void probes_stop(probes *server)
{
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    g_mutex_clear(&server->lock);
    g_free(server->problem);
    g_free(server);
}

void probes_report(probes *server, const char *problem)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&server->lock);
    g_free(server->problem);
    server->problem = g_strdup(problem);
    server->heard_ms = clock_steady_ms();
}
