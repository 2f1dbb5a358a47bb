#include "services/anomalyd/sim/live.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/runtime/loop.h"

enum {
    JOINING_AT_ONCE = 64, /* fewer than a broker's listen queue holds */
    MESSAGES_PER_TURN = 4096,
    READ_BYTES = 1 << 16,
    SPARE_FILES = 32,
    IDLE_MS = 50,
    JOIN_PATIENCE_US = 30 * 1000 * 1000,
    OVERTIME_US = 1000 * 1000, /* for messages that were due before the end */
    QUIET_US = 300 * 1000,
    DRAIN_US = 10 * 1000 * 1000,
    PING_US = 300 * 1000 * 1000,
};

typedef struct run run;

typedef struct {
    run *owner;
    sim_client *client;
    int socket;
    SSL *tls;
    uv_poll_t poll;
    int events; /* 0 once it is closed */
} wire;

struct run {
    sim_fleet *fleet;
    const sim_target *target;
    progress *bar;
    event_loop *loop;
    uv_timer_t clock;
    wire *wires;
    size_t opened;
    int64_t epoch_us; /* the wall clock less the steady one, so that time never steps */
    int64_t heard_us, pinged_us;
    uint8_t buffer[READ_BYTES];
};

static void read_clock(run *job)
{
    job->fleet->now_us = job->epoch_us + g_get_monotonic_time();
}

static void hang_up(wire *line)
{
    if (!line->events)
        return;
    line->events = 0;
    uv_close((uv_handle_t *)&line->poll, NULL);
    SSL_free(line->tls);
    close(line->socket);
}

/* Before the start that ends the run, and so does the loss of the last client. */
static void lose(wire *line, const char *cause)
{
    sim_fleet *fleet = line->owner->fleet;
    bool has_started = fleet->start_us != INT64_MAX;
    sim_client_close(line->client, true);
    if (fleet->failure.status == FERRULE_OK && (!has_started || fleet->ready == 0))
        error_format(&fleet->failure, FERRULE_UNREACHABLE,
                     "%s %s, at client %zu of %zu: %s; check the broker, or name another with "
                     "--broker",
                     has_started ? "lost" : "cannot connect to", line->owner->target->url,
                     (size_t)(line - line->owner->wires) + 1, fleet->count, cause);
    hang_up(line);
}

/* Takes the result of a read or write that moved nothing. Returns the event to wait for; or 0,
 * having lost the connection. */
static int diagnose(wire *line, ssize_t result, int event)
{
    int cause = errno, tls_cause = line->tls ? SSL_get_error(line->tls, (int)result) : 0;
    if (tls_cause == SSL_ERROR_WANT_READ || tls_cause == SSL_ERROR_WANT_WRITE)
        return tls_cause == SSL_ERROR_WANT_READ ? UV_READABLE : UV_WRITABLE;
    if (!line->tls && result < 0 && cause == EAGAIN)
        return event;
    const char *tls_reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    lose(line, tls_reason ? tls_reason : result < 0 ? g_strerror(cause) : "it hung up");
    return 0;
}

static void on_event(uv_poll_t *poll, int status, int events);

static void flush(wire *line)
{
    const GByteArray *out = line->client->out;
    int wanted = UV_READABLE;
    while (line->events && out->len) {
        ssize_t sent = line->tls ? SSL_write(line->tls, out->data, (int)out->len)
                                 : write(line->socket, out->data, out->len);
        if (sent <= 0) {
            wanted |= diagnose(line, sent, UV_WRITABLE);
            break;
        }
        sim_client_sent(line->client, (size_t)sent);
    }
    if (line->events && line->events != wanted)
        uv_poll_start(&line->poll, line->events = wanted, on_event);
}

static void flush_all(run *job)
{
    for (sim_client *client; (client = sim_fleet_take_pending(job->fleet));)
        flush(&job->wires[client - job->fleet->clients]);
}

/* One read is enough: the buffer holds any TLS record, and the poll fires again if there is more.
 */
static void receive(wire *line)
{
    run *job = line->owner;
    ssize_t size = line->tls ? SSL_read(line->tls, job->buffer, READ_BYTES)
                             : read(line->socket, job->buffer, READ_BYTES);
    uint64_t delivered = job->fleet->figures.delivered;
    if (size <= 0)
        diagnose(line, size, UV_READABLE);
    else if (!sim_client_receive(line->client, (bytes){job->buffer, (size_t)size}))
        lose(line, "what it sent is not MQTT");
    if (job->fleet->figures.delivered != delivered)
        job->heard_us = job->fleet->now_us;
}

static void on_event(uv_poll_t *poll, int status, int events)
{
    wire *line = poll->data;
    read_clock(line->owner);
    if (status < 0 || events & UV_READABLE)
        receive(line);
    if (status < 0 && line->events)
        lose(line, "the connection failed");
    flush(line);
    flush_all(line->owner);
}

static void dial(run *job, wire *line, sim_client *client)
{
    const sim_target *target = job->target;
    int descriptor =
        socket(target->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *line = (wire){.owner = job, .client = client, .socket = descriptor};
    if (descriptor < 0) {
        lose(line, g_strerror(errno));
        return;
    }
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    uv_poll_init(&job->loop->uv, &line->poll, descriptor);
    line->poll.data = line;
    uv_poll_start(&line->poll, line->events = UV_READABLE, on_event);
    if (connect(descriptor, (const struct sockaddr *)&target->address, target->address_size) != 0 &&
        errno != EINPROGRESS) {
        lose(line, g_strerror(errno));
        return;
    }
    if (target->tls) {
        line->tls = SSL_new(target->tls);
        SSL_set_fd(line->tls, descriptor);
        SSL_set_connect_state(line->tls);
        if (!g_hostname_is_ip_address(target->host))
            SSL_set_tlsext_host_name(line->tls, target->host);
    }
    sim_client_open(client);
}

/* Each of these returns how many milliseconds to sleep; or -1 if the run is over. */
static int64_t join(run *job, bool has_keys)
{
    sim_fleet *fleet = job->fleet;
    for (; job->opened < MIN(fleet->count, fleet->ready + JOINING_AT_ONCE) &&
           fleet->failure.status == FERRULE_OK;
         job->opened++) {
        dial(job, &job->wires[job->opened], &fleet->clients[job->opened]);
        job->heard_us = fleet->now_us;
    }
    if (fleet->ready == fleet->count && has_keys)
        fleet->start_us = fleet->now_us;
    else if (fleet->now_us - job->heard_us > JOIN_PATIENCE_US)
        error_format(&fleet->failure, FERRULE_UNREACHABLE,
                     "%zu of %zu clients connected to %s, and then %s", fleet->ready, fleet->count,
                     job->target->url,
                     fleet->ready < fleet->count ? "it stopped answering; check its limits"
                                                 : "no keys came; run: ferrule status");
    return 1;
}

static int64_t publish(run *job)
{
    sim_fleet *fleet = job->fleet;
    int64_t elapsed_us = fleet->now_us - fleet->start_us, end_us = fleet->scenario->duration_us;
    bool is_late = elapsed_us > end_us + OVERTIME_US;
    for (int turn = 0;
         !is_late && turn < MESSAGES_PER_TURN && sim_schedule_peek(fleet->schedule) <= elapsed_us;
         turn++) {
        sim_fleet_step(fleet);
        job->heard_us = fleet->now_us;
    }
    progress_show(job->bar, MIN((double)elapsed_us / (double)end_us, 1), "publishing");
    int64_t next_us = is_late ? INT64_MAX : sim_schedule_peek(fleet->schedule);
    bool is_drained = !fleet->outstanding && !fleet->held_bytes &&
                      (!fleet->sent || fleet->now_us - job->heard_us > QUIET_US);
    if (next_us == INT64_MAX && elapsed_us >= end_us &&
        (is_drained || elapsed_us > end_us + DRAIN_US))
        return -1;
    return CLAMP((next_us - elapsed_us) / 1000, 1, IDLE_MS);
}

static void on_clock(uv_timer_t *clock)
{
    run *job = clock->data;
    sim_fleet *fleet = job->fleet;
    read_clock(job);
    if (fleet->now_us - job->pinged_us > PING_US) {
        job->pinged_us = fleet->now_us;
        for (size_t i = 0; i < fleet->count; i++)
            sim_client_ping(&fleet->clients[i]);
    }
    bool has_keys = sim_fleet_tend_keys(fleet);
    int64_t sleep_ms = fleet->start_us == INT64_MAX ? join(job, has_keys) : publish(job);
    flush_all(job);
    if (sleep_ms < 0 || fleet->failure.status != FERRULE_OK)
        event_loop_stop(job->loop);
    else
        uv_timer_start(clock, on_clock, (uint64_t)sleep_ms, 0);
}

static bool allow_files(size_t clients, ferrule_error *error)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MAX(files.rlim_cur, clients + SPARE_FILES);
    return setrlimit(RLIMIT_NOFILE, &files) == 0 ||
           error_set(error, FERRULE_SYSTEM,
                     "%zu clients need more open files than the limit of %ju; raise it: ulimit -n",
                     clients, (uintmax_t)files.rlim_max);
}

bool sim_run_live(sim_fleet *fleet, const sim_target *target, progress *bar, ferrule_error *error)
{
    if (!allow_files(fleet->count, error))
        return false;
    signal(SIGPIPE, SIG_IGN);
    g_autofree wire *wires = g_new0(wire, fleet->count);
    g_autofree run *job = g_new(run, 1);
    g_autoptr(event_loop) loop = event_loop_new();
    *job = (run){.fleet = fleet,
                 .target = target,
                 .bar = bar,
                 .loop = loop,
                 .wires = wires,
                 .epoch_us = g_get_real_time() - g_get_monotonic_time(),
                 .pinged_us = g_get_real_time()};
    fleet->username = target->username;
    fleet->password = target->password;
    uv_timer_init(&loop->uv, &job->clock);
    job->clock.data = job;
    uv_timer_start(&job->clock, on_clock, 0, 0);
    event_loop_run(loop);

    *error = fleet->failure;
    uv_close((uv_handle_t *)&job->clock, NULL);
    for (size_t i = 0; i < job->opened; i++) {
        sim_client_close(wires[i].client, false);
        flush(&wires[i]);
        hang_up(&wires[i]);
    }
    return error->status == FERRULE_OK;
}
