/* Checks that NATS keeps what it has acknowledged, and has room to. */
#include <sys/statvfs.h>

#include "common/runtime/stream.h"
#include "services/cli/doctor.h"

#define SYNC_FIX "set sync_interval: always in the jetstream block of each server's configuration"
#define JOB_STREAMS(service)                                                                       \
    (STREAM_JOBS service), (STREAM_UPLOADS service), (STREAM_RESULTS service)

enum { NATS_PORT = 4222, LEAST_FREE_BYTES = 128 << 20, STORE_WARNING_PERCENT = 80 };

typedef struct {
    unsigned answered;
    bool clustered, can_sync;
} nats_servers;

static bool is_before(const char *version, const char *other)
{
    return strverscmp(version, other) < 0;
}

/* A server's greeting comes before TLS and before any login. */
static void check_version(doctor *visit, const char *url, nats_servers *servers)
{
    g_autofree char *greeting = doctor_read_greeting(url, NATS_PORT);
    g_autoptr(json_t) info = greeting && g_str_has_prefix(greeting, "INFO ")
                                 ? json_loads(greeting + 5, JSON_DISABLE_EOF_CHECK, NULL)
                                 : NULL;
    const char *version = json_string_value(json_object_get(info, "version"));
    if (!version) {
        doctor_unknown(visit, "start it, and run this again", "NATS at %s does not answer", url);
        return;
    }
    bool clustered = json_object_get(info, "cluster") != NULL;
    servers->answered++;
    servers->clustered |= clustered;
    servers->can_sync &= !is_before(version, "2.10");
    if (is_before(version, "2.10.23") && (clustered || !is_before(version, "2.10.20")))
        doctor_problem(visit, "upgrade it to 2.10.23 or later", "NATS at %s is %s, which %s", url,
                       version, clustered ? "is too old for a cluster" : "can lose streams");
    else
        doctor_fine(visit, "NATS at %s is %s, %s", url, version,
                    clustered ? "in a cluster" : "alone");
}

static void check_monitor(doctor *visit, const char *monitor)
{
    g_autofree char *url = g_build_path("/", monitor, "varz", NULL), *page = doctor_fetch_page(url);
    g_autoptr(json_t) variables = page ? json_loads(page, 0, NULL) : NULL;
    const json_t *config = json_object_get(json_object_get(variables, "jetstream"), "config");
    if (!config)
        doctor_unknown(visit, "give the http:// address of that server's http_port",
                       "%s does not show JetStream's settings", url);
    else if (json_is_true(json_object_get(config, "sync_always")))
        doctor_fine(visit, "the server behind %s syncs each write", monitor);
    else
        doctor_problem(visit, SYNC_FIX, "the server behind %s does not sync each write", monitor);
}

static void check_sync(doctor *visit, const nats_servers *servers)
{
    if (!servers->clustered && !visit->overview) {
        doctor_unknown(visit, "start keyd, and run this again",
                       "keyd cannot be asked whether it syncs its store");
    } else if (!servers->clustered && visit->overview->deployment->syncs_store) {
        doctor_fine(visit, "keyd syncs the store's file system before it acknowledges a change");
    } else if (!servers->can_sync) {
        doctor_problem(
            visit,
            servers->clustered
                ? "upgrade, and " SYNC_FIX
                : "set sync_folder in keyd.yaml to NATS's store_dir, on the same machine",
            "this NATS cannot sync each write, so a power cut can undo a revocation");
    } else if (!visit->monitors) {
        doctor_unknown(visit, SYNC_FIX "; to have that checked, give --nats-monitor URL",
                       "NATS does not tell its clients whether it syncs each write");
    } else {
        for (char **monitor = visit->monitors; *monitor; monitor++)
            check_monitor(visit, *monitor);
        if (g_strv_length(visit->monitors) < servers->answered)
            doctor_unknown(visit, "give --nats-monitor once for each server",
                           "the sync setting of the other servers was not read");
    }
}

static void check_replicas(doctor *visit)
{
    stream_extent keys;
    ferrule_error error = visit->no_bus;
    if (!doctor_bus(visit) || !stream_measure(doctor_bus(visit), STREAM_KEYS, &keys, &error))
        doctor_blocked(visit, &error);
    else if (keys.exists && keys.replicas < 3)
        doctor_problem(visit,
                       "set bus.replicas to 3 in each service, and raise the replicas of the "
                       "streams that exist",
                       "the key store is on only %u of the cluster's servers", keys.replicas);
}

void doctor_check_nats(doctor *visit)
{
    if (!visit->session) {
        doctor_blocked(visit, &visit->no_bus);
        return;
    }
    nats_servers servers = {.can_sync = true};
    for (char **url = visit->session->config.bus.url; *url; url++)
        check_version(visit, *url, &servers);
    if (servers.answered)
        check_sync(visit, &servers);
    if (servers.clustered)
        check_replicas(visit);
}

/* How much more the streams may come to hold. */
static bool measure_growth(doctor *visit, uint64_t *growth, ferrule_error *error)
{
    enum { NEVER_TRIMMED = 2 }; /* the first so many, which refuse a change once they are full */
    static const char *const streams[] = {
        STREAM_KEYS,        STREAM_AUDIT,         STREAM_TELEMETRY,     STREAM_COMMANDS,
        STREAM_INCIDENTS,   STREAM_MODELS,        STREAM_ALERT_ORDERS,  STREAM_LEASES,
        STREAM_CHECKPOINTS, JOB_STREAMS("VULND"), JOB_STREAMS("MALXD"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        stream_extent extent;
        if (!stream_measure(doctor_bus(visit), streams[i], &extent, error))
            return false;
        uint64_t limit = (uint64_t)MAX(extent.max_bytes, 0);
        *growth += limit - MIN(extent.bytes, limit);
        if (i < NEVER_TRIMMED && limit && extent.bytes > limit / 100 * STORE_WARNING_PERCENT)
            doctor_problem(visit,
                           "make a backup, raise store_megabytes in keyd.yaml, and raise the "
                           "stream's max_bytes to match",
                           "the stream %s is %" G_GUINT64_FORMAT "%% full", streams[i],
                           extent.bytes * 100 / limit);
    }
    return true;
}

void doctor_check_disk(doctor *visit)
{
    g_autofree char *folder = visit->keyd && visit->keyd->sync_folder
                                  ? g_strdup(visit->keyd->sync_folder)
                                  : g_build_filename(visit->line->directory, "data/nats", NULL);
    uint64_t growth = 0;
    ferrule_error error = visit->no_bus;
    bool measured = doctor_bus(visit) && measure_growth(visit, &growth, &error);
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0) {
        doctor_unknown(visit, "compare the free space on NATS's machine with its streams' limits",
                       "NATS's store is not at %s", folder);
        return;
    }
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    g_autofree char *free_text = g_format_size_full(room, G_FORMAT_SIZE_IEC_UNITS),
                    *growth_text = g_format_size_full(growth, G_FORMAT_SIZE_IEC_UNITS);
    if (room < LEAST_FREE_BYTES)
        doctor_problem(visit, "free space on that disk", "only %s is free under %s", free_text,
                       folder);
    else if (!measured)
        doctor_unknown(visit, "start NATS, and run this again",
                       "%s is free, but the streams cannot be measured: %s", free_text,
                       error.message);
    else if (room < growth)
        doctor_problem(visit,
                       "free space on that disk, or lower the max_bytes of " STREAM_TELEMETRY,
                       "the streams may grow by %s, but only %s is free, so telemetry could "
                       "crowd out keys",
                       growth_text, free_text);
    else
        doctor_fine(visit, "%s is free, and the streams may grow by %s", free_text, growth_text);
}
