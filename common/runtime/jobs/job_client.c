#include "common/runtime/jobs/job_client.h"

#include "common/runtime/admin.h"
#include "common/runtime/jobs/queue.h"
#include "common/sdk/member/clock.h"

enum { LOOK_MS = 2000, STARTING_MS = 3000, ABSENCE_MS = 30 * 1000, RETRY_MS = 100 };
/* A replica's view of the queue is a few seconds old, so one look proves nothing. */
enum { IDLE_LOOKS = 5 };

struct job_client {
    admin_session *session;
    job_queue *queue;
    const char *name;
    natsSubscription *results; /* a copy of each as it is stored, which spares polling */
    unsigned idle_looks;       /* roll calls in a row that found the queue empty */
    GHashTable *arrived;       /* subject -> natsMsg */
};

static bool find_worker(job_client *client, int64_t patience_ms, ferrule_error *error)
{
    for (int64_t deadline_ms = clock_steady_ms() + patience_ms; clock_steady_ms() < deadline_ms;
         g_usleep(RETRY_MS * 1000)) {
        g_autoptr(natsMsg) answer =
            bus_request(client->session->link, client->queue->workers, (bytes){0}, LOOK_MS, error);
        if (!answer)
            continue;
        g_autoptr(pb_job_roll_call) state = pb_job_roll_call_unpack(bus_data(answer));
        client->idle_looks = state && state->idle ? client->idle_looks + 1 : 0;
        return true;
    }
    return error_set(error, FERRULE_UNREACHABLE,
                     "%s is not answering, or %s may not use it; run: ferrule status",
                     client->queue->service, client->name);
}

job_client *job_client_open(const char *directory, const char *service, ferrule_error *error)
{
    g_autoptr(job_client) client = g_new0(job_client, 1);
    client->arrived =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)natsMsg_Destroy);
    if (!(client->session = admin_open(directory, error)))
        return NULL;
    bus *link = client->session->link;
    const char *username = client->session->config.bus.username;
    client->name = username ? username : "any";
    client->queue = job_queue_new(link, service);
    g_autofree char *subject = g_strconcat(client->queue->results.prefix, client->name, ".*", NULL);
    return (client->results = bus_subscribe(link, subject, error)) &&
                   find_worker(client, STARTING_MS, error)
               ? g_steal_pointer(&client)
               : NULL;
}

void job_client_close(job_client *client)
{
    if (!client)
        return;
    g_hash_table_unref(client->arrived);
    natsSubscription_Destroy(client->results);
    job_queue_free(client->queue);
    admin_close(client->session);
    g_free(client);
}

char *job_submit(job_client *client, const pb_job_request *request, ferrule_error *error)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *key = g_strconcat(client->name, ".", id, NULL);
    return job_check_request(request, error) &&
                   job_queue_put_request(client->queue, key, request, error)
               ? g_steal_pointer(&id)
               : NULL;
}

/* Keeps the results of this process's other jobs, which may finish first. */
static natsMsg *listen_for(job_client *client, const char *subject)
{
    enum { MAX_KEPT = 4096 };
    natsMsg *message = NULL;
    int64_t deadline_ms = clock_steady_ms() + LOOK_MS;
    while (!g_hash_table_steal_extended(client->arrived, subject, NULL, (void **)&message)) {
        int64_t left_ms = deadline_ms - clock_steady_ms();
        if (left_ms <= 0 || natsSubscription_NextMsg(&message, client->results, left_ms) != NATS_OK)
            return NULL;
        if (g_hash_table_size(client->arrived) == MAX_KEPT)
            g_hash_table_remove_all(client->arrived);
        g_hash_table_replace(client->arrived, (char *)natsMsg_GetSubject(message), message);
    }
    return message;
}

pb_job_result *job_await(job_client *client, const char *id, ferrule_error *error)
{
    g_autofree char *key = g_strconcat(client->name, ".", id, NULL),
                    *subject = g_strconcat(client->queue->results.prefix, key, NULL);
    g_autoptr(pb_job_result) result = NULL;
    for (client->idle_looks = 0;;) {
        g_autoptr(natsMsg) heard = listen_for(client, subject);
        if ((result = job_queue_get_result(client->queue, key, heard)))
            break;
        if (client->idle_looks == IDLE_LOOKS) {
            error_format(error, FERRULE_UNREACHABLE,
                         "%s has neither the job nor its result: they expired, or NATS lost its "
                         "data; run it again",
                         client->queue->service);
            return NULL;
        }
        if (!find_worker(client, ABSENCE_MS, error))
            return NULL;
    }
    if (result->status == FERRULE_OK)
        return g_steal_pointer(&result);
    error_format(error, MIN(result->status, FERRULE_SYSTEM), "%s: %s", client->queue->service,
                 result->message);
    return NULL;
}

pb_job_result *job_run(const char *directory, const char *service, const pb_job_request *request,
                       ferrule_error *error)
{
    g_autoptr(job_client) client =
        job_check_request(request, error) ? job_client_open(directory, service, error) : NULL;
    g_autofree char *id = client ? job_submit(client, request, error) : NULL;
    return id ? job_await(client, id, error) : NULL;
}
