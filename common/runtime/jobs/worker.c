/* A job is acknowledged only once its result is stored, so whatever dies, it is delivered again.
 * The server counts deliveries, which bounds the attempts even at a job that kills its worker. */
#include "common/runtime/jobs/worker.h"

#include "common/runtime/incidents.h"
#include "common/runtime/jobs/child.h"

enum { PULL_MS = 2000, LISTEN_MS = 100, WAIT_MS = 3000 };

#define RETRY_LATER "-NAK {\"delay\":500000000}"

typedef struct {
    worker_commons *commons;
    const job_queue *queue;
    runner *runner;
    natsSubscription *inbox;
    char *inbox_name;
    int64_t next_pull_ms;

    natsMsg *job; /* under way */
    const char *kind;
    int64_t next_sign_ms;
} worker;

static void answer(const worker *self, const char *word)
{
    bus_publish_bytes(self->queue->link, natsMsg_GetReply(self->job), NULL, bytes_of_text(word));
}

static bool attend(void *context)
{
    worker *self = context;
    if (clock_steady_ms() >= self->next_sign_ms) {
        answer(self, "+WPI"); /* work in progress */
        self->next_sign_ms = clock_steady_ms() + self->commons->orders.limits->lease * 1000 / 4;
    }
    return !self->commons->stopping;
}

static metric *jobs_metric(const worker *self, const char *kind, const char *outcome)
{
    return metrics_get(self->commons->context->metrics, "ferrule_jobs_total",
                       "Attempts at jobs, by how they ended.", "kind", kind, "outcome", outcome,
                       NULL);
}

static char *digest_hex(const bytes *parts, size_t count)
{
    uint8_t digest[CRYPTO_DIGEST_SIZE];
    crypto_digest(digest, parts, count);
    g_autoptr(json_t) hex = json_hex(digest, sizeof digest);
    return g_strdup(json_string_value(hex));
}

/* No client's name starts with "_", so none may read or write these. One could still have NATS
 * send its own result there as a reply, if it could work out the subject: hence the secret. */
static char *cache_key(const worker *self, int kind, const char *edition,
                       const pb_job_request *request)
{
    g_autofree char *settings =
        json_dumps(json_array_get(self->commons->orders.settings, (size_t)kind), JSON_COMPACT);
    g_autofree char *context =
        g_strdup_printf(FERRULE_VERSION " %s %zu:%s", settings, strlen(edition), edition);
    g_autoptr(GByteArray) packed = message_pack(request);
    const char *secret = self->commons->cache_secret ? self->commons->cache_secret : "";
    g_autofree char *digest = digest_hex(
        (bytes[]){bytes_of_text(context), bytes_of_array(packed), bytes_of_text(secret)}, 3);
    return g_strconcat("_cache.", digest, NULL);
}

static pb_job_result *run_or_recall(worker *self, int kind, const char *edition,
                                    pb_job_request *request, ferrule_error *error)
{
    g_autofree char **names = g_new(char *, request->n_files);
    for (size_t i = 0; i < request->n_files; i++) {
        names[i] = request->files[i]->name;
        request->files[i]->name = "";
    }
    g_autofree char *key = cache_key(self, kind, edition, request);
    pb_job_result *result = job_queue_get_result(self->queue, key, NULL);
    if (result)
        result->cached = true;
    else if ((result = runner_run(self->runner, request, error)) && result->status == FERRULE_OK &&
             !job_queue_put_result(self->queue, key, result, error))
        log_warning("cannot cache a result", "reason", error->message);
    for (size_t i = 0; i < request->n_files; i++)
        request->files[i]->name = names[i];
    return result;
}

/* The same finding in the same content is one incident, however often it is submitted. */
static bool raise_alert(const worker *self, const pb_job_alert *alert, const pb_job_file *file,
                        ferrule_error *error)
{
    g_autofree char *digest = digest_hex((bytes[]){bytes_of_field(file->content)}, 1);
    g_autofree char *kind = g_utf8_make_valid(alert->kind, (gssize)strnlen(alert->kind, 64)),
                    *reason =
                        g_utf8_make_valid(alert->reason, (gssize)strnlen(alert->reason, 1000));
    g_autoptr(pb_incident) incident = incident_new("%s:%s", digest, kind);
    message_set_text(&incident->topic, file->name);
    message_set_text(&incident->field, digest);
    message_set_text(&incident->kind, kind);
    message_set_text(&incident->reason, reason);
    incident->score = alert->score >= 0 ? MIN(alert->score, 1) : 0;
    incident->opened_ms = clock_wall_ms();
    return incidents_put(self->queue->link, incident, error) != STREAM_FAILED;
}

static pb_job_result *perform(worker *self, const char *key, ferrule_error *error)
{
    const job_service *service = self->commons->orders.service;
    g_autoptr(pb_job_request) request = job_queue_get_request(self->queue, key, self->job, error);
    int kind = request ? child_find_kind(service, request->kind) : -1;
    if (request && kind < 0)
        error_format(error, FERRULE_INVALID, "there is no kind of job \"%.40s\" here",
                     request->kind);
    if (kind < 0)
        return NULL;
    self->kind = service->kinds[kind]->name;
    const char *edition = attend(self) ? runner_prepare(self->runner, kind, error) : NULL;
    if (!edition)
        return NULL;
    g_autoptr(pb_job_result) result = service->kinds[kind]->cached
                                          ? run_or_recall(self, kind, edition, request, error)
                                          : runner_run(self->runner, request, error);
    for (size_t i = 0; result && i < MIN(result->n_alerts, request->n_files); i++) {
        const pb_job_alert *alert = result->alerts[i];
        if (alert->file < request->n_files &&
            !raise_alert(self, alert, request->files[alert->file], error))
            return NULL;
    }
    return g_steal_pointer(&result);
}

static pb_job_result *failure(const ferrule_error *error, uint32_t attempts)
{
    pb_job_result *result = pb_job_result_new();
    bool given_up = error->status == FERRULE_UNREACHABLE;
    g_autofree char *reason = g_utf8_make_valid(error->message, -1);
    result->status = given_up ? FERRULE_SYSTEM : error->status;
    result->message =
        given_up ? g_strdup_printf("the job was given up after %u attempts: %s", attempts, reason)
                 : g_strdup(reason);
    return result;
}

/* As a new message, so that a restart does not count against the job. */
static void hand_back(const worker *self)
{
    bool stored =
        stream_append(self->queue->link, natsMsg_GetSubject(self->job), bus_data(self->job),
                      &(uint64_t){STREAM_ANY}, NULL) == STREAM_STORED;
    answer(self, stored ? "+ACK" : "-NAK");
}

/* The upload goes first: if the worker dies in between, the job comes again and is finished then.
 */
static void finish(const worker *self, const char *key)
{
    job_queue_drop_upload(self->queue, key, self->job);
    answer(self, "+ACK");
}

static bool store(const worker *self, const char *key, pb_job_result *result, uint32_t attempts,
                  ferrule_error *error)
{
    message_set_text(&result->worker, self->commons->context->instance);
    result->attempts = attempts;
    if (!job_queue_put_result(self->queue, key, result, error))
        return false;
    if (result->status != FERRULE_OK)
        log_warning("a job failed", "job", key, "reason", result->message);
    ++*jobs_metric(self, self->kind,
                   result->status != FERRULE_OK ? "failed"
                   : result->cached             ? "cached"
                                                : "done");
    return true;
}

static void see_through(worker *self, uint32_t attempt)
{
    const char *key = natsMsg_GetSubject(self->job) + strlen(self->queue->jobs.prefix);
    uint32_t allowed = self->commons->orders.limits->attempts;
    bool misnamed = *key == '_' || strpbrk(key, "*>"); /* it would answer for others */
    g_autoptr(pb_job_result) result =
        attempt > 1 && !misnamed ? job_queue_get_result(self->queue, key, NULL) : NULL;
    if (misnamed || result) {
        if (misnamed)
            answer(self, "+ACK");
        else
            finish(self, key);
        return;
    }
    ferrule_error error = {FERRULE_UNREACHABLE, "each time, its worker died or lost the bus"};
    if (attempt <= allowed)
        result = perform(self, key, &error);
    if (!result && self->commons->stopping) {
        hand_back(self);
        return;
    }
    if (!result && (attempt >= allowed || error.status != FERRULE_UNREACHABLE))
        result = failure(&error, MIN(attempt, allowed));
    if (result && store(self, key, result, MIN(attempt, allowed), &error)) {
        finish(self, key);
        return;
    }
    log_warning("a job will be tried again", "job", key, "reason", error.message);
    ++*jobs_metric(self, self->kind, "retried");
    answer(self, RETRY_LATER);
}

static void pull(worker *self)
{
    g_autofree char *subject = g_strconcat("$JS.API.CONSUMER.MSG.NEXT.", self->queue->jobs.name,
                                           "." CONSUMER_WORKERS, NULL),
                    *request = g_strdup_printf("{\"batch\":1,\"expires\":%d000000}", PULL_MS);
    if (bus_publish_bytes(self->queue->link, subject, self->inbox_name, bytes_of_text(request)))
        self->next_pull_ms = clock_steady_ms() + PULL_MS + WAIT_MS;
}

static bool has_expired(natsMsg *pull_answer)
{
    const char *status = "";
    return pull_answer && natsMsgHeader_Get(pull_answer, "Status", &status) == NATS_OK &&
           g_str_equal(status, "408");
}

static void take_one(worker *self)
{
    if (self->commons->may_take && clock_steady_ms() >= self->next_pull_ms)
        pull(self);
    g_autoptr(natsMsg) message = NULL;
    g_autoptr(jsMsgMetaData) about = NULL;
    natsStatus status = natsSubscription_NextMsg(&message, self->inbox, LISTEN_MS);
    if (status == NATS_TIMEOUT)
        return;
    self->next_pull_ms = 0;
    if (!message || !natsMsg_GetReply(message) || natsMsg_GetMetaData(&about, message) != NATS_OK ||
        !g_str_has_prefix(natsMsg_GetSubject(message), self->queue->jobs.prefix)) {
        if (!has_expired(message)) /* it was refused, as it is past 512 waiting pulls */
            g_usleep(1000 * LISTEN_MS);
        return;
    }
    int64_t began_us = g_get_monotonic_time();
    self->job = message;
    self->kind = "unknown";
    see_through(self, (uint32_t)about->NumDelivered);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->commons->durations_lock);
    histogram_observe(self->commons->durations, g_get_monotonic_time() - began_us);
}

static void *work(void *context)
{
    worker_commons *commons = context;
    g_autofree char *inbox_name = bus_new_inbox(commons->queue->link);
    g_autoptr(natsSubscription) inbox = bus_subscribe(commons->queue->link, inbox_name, NULL);
    worker self = {commons, commons->queue, .inbox = inbox, .inbox_name = inbox_name};
    self.runner = runner_new(&commons->orders, attend, &self);
    for (const job_kind *const *kind = commons->orders.service->kinds; *kind; kind++)
        for (const char *const *outcome = (const char *[]){"done", "failed", "retried", NULL};
             *outcome; outcome++)
            jobs_metric(&self, (*kind)->name, *outcome); /* so that the first shows as a rise */
    while (inbox && !commons->stopping)
        take_one(&self);
    runner_free(self.runner);
    return NULL;
}

GThread *worker_start(worker_commons *commons)
{
    return g_thread_new("worker", work, commons);
}
