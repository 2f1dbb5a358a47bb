/* A request waits in one queue until there is a free connection, its model is not pausing, and the
 * budget covers the most that it could cost. A busy server pauses every request to that model, and
 * one that stays down fails the rest at once, so that a large scan does not wait on each. */
#include "services/vulnd/llm/backend/client.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/runtime/times.h"
#include "common/sdk/member/file.h"
#include "services/vulnd/llm/backend/cache.h"
#include "services/vulnd/llm/backend/transfer.h"

enum { FIRST_PAUSE_MS = 500, FAILURES_TO_GIVE_UP = 3, LONGEST_POLL_MS = 1000 };

#define REMINDER "\n\nYour last reply could not be used: %s. Reply in exactly the form asked for."

typedef struct {
    int64_t resume_ms;
    unsigned failures; /* requests in a row that ran out of retries */
    char *lost;        /* why it is asked no more, or NULL */
} standing;

typedef struct {
    llm_request request; /* its texts are in `texts` */
    GStringChunk *texts;
    standing *server;
    char *url, *body, *cache_path;
    uint64_t prompt_tokens, most_tokens;
    unsigned retries;
    bool looked_up, reminded;
    int64_t started_ms;
    llm_transfer transfer;
} errand;

struct llm_client {
    llm_client_options options;
    char *cache_folder;
    CURLM *multi;
    GQueue waiting;
    unsigned active;
    GHashTable *standings; /* by model */
    uint64_t reserved_tokens;
    llm_usage usage;
    file_descriptor log;
    ferrule_error trouble;
};

static void standing_free(void *item)
{
    g_free(((standing *)item)->lost);
    g_free(item);
}

llm_client *llm_client_new(const llm_client_options *options, ferrule_error *error)
{
    g_autoptr(llm_client) client = g_new(llm_client, 1);
    *client = (llm_client){.options = *options,
                           .multi = curl_multi_init(),
                           .standings = g_hash_table_new_full(NULL, NULL, NULL, standing_free),
                           .log = -1};
    client->cache_folder = g_strdup(options->cache_folder);
    if (options->log_path)
        client->log = open(options->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    bool ready =
        (!options->log_path || client->log >= 0 || file_fail(error, "open", options->log_path)) &&
        (!options->cache_folder || file_make_directory(options->cache_folder, error)) &&
        (client->multi || error_set(error, FERRULE_SYSTEM, "libcurl could not start"));
    return ready ? g_steal_pointer(&client) : NULL;
}

void llm_client_free(llm_client *client)
{
    if (!client)
        return;
    file_close(client->log);
    g_hash_table_unref(client->standings);
    curl_multi_cleanup(client->multi);
    g_free(client->cache_folder);
    g_free(client);
}

static void compose(errand *job)
{
    const llm_model *model = job->request.model;
    const llm_question *question = &job->request.question;
    g_autoptr(json_t) body = question->texts ? model->protocol->embed(model, question->texts)
                                             : model->protocol->chat(model, question);
    g_free(job->body);
    job->body = json_dumps(body, JSON_COMPACT);
    job->prompt_tokens = llm_count_tokens(question->system) + llm_count_tokens(question->prompt);
    for (size_t i = 0; i < json_array_size(question->texts); i++)
        job->prompt_tokens +=
            llm_count_tokens(json_string_value(json_array_get(question->texts, i)));
    job->most_tokens = job->prompt_tokens + (question->texts ? 0 : model->reply_tokens);
}

static void keep_text(errand *job, const char **text)
{
    g_autofree char *valid = g_utf8_make_valid(*text ? *text : "", -1);
    *text = g_string_chunk_insert(job->texts, valid);
}

void llm_client_ask(llm_client *client, const llm_request *request)
{
    errand *job = g_new(errand, 1);
    *job = (errand){.request = *request,
                    .texts = g_string_chunk_new(256),
                    .server = g_hash_table_lookup(client->standings, request->model),
                    .url = request->model->protocol->url(request->model, request->question.texts)};
    if (!job->server) {
        job->server = g_new0(standing, 1);
        g_hash_table_insert(client->standings, (void *)request->model, job->server);
    }
    keep_text(job, &job->request.subject);
    keep_text(job, &job->request.step);
    keep_text(job, &job->request.question.system);
    keep_text(job, &job->request.question.prompt);
    json_incref(request->question.schema);
    json_incref(request->question.texts);
    compose(job);
    if (client->cache_folder)
        job->cache_path = llm_cache_path(client->cache_folder, job->url, job->body);
    g_queue_push_tail(&client->waiting, job);
}

/* One line for each attempt, in one write. Vectors are left out: they are bulky and say nothing. */
static void log_attempt(llm_client *client, const errand *job, const llm_reply *reply)
{
    if (client->log < 0)
        return;
    const llm_request *request = &job->request;
    bool embeds = request->question.texts;
    g_autoptr(json_t) entry = json_pack(
        "{ss ss ss ss ss ss ss* ss* so* ss* ss* sb sI sI}", "format", "ferrule-model-log/1", "time",
        times_format(clock_wall_ms()).text, "model", request->model->label, "url", job->url,
        "subject", request->subject, "step", request->step, "system",
        embeds ? NULL : request->question.system, "prompt",
        embeds ? NULL : request->question.prompt, "texts", json_deep_copy(request->question.texts),
        "reply", json_string_value(reply->content), "problem",
        reply->outcome == LLM_ANSWERED ? NULL : reply->problem.message, "cached",
        job->started_ms == 0, "tokens", (json_int_t)reply->tokens, "ms",
        (json_int_t)(job->started_ms ? clock_steady_ms() - job->started_ms : 0));
    GHashTableIter models;
    g_hash_table_iter_init(&models, client->standings);
    for (void *model; g_hash_table_iter_next(&models, &model, NULL);)
        llm_model_redact(model, entry);
    g_autofree char *text = json_dumps(entry, JSON_COMPACT), *line = g_strconcat(text, "\n", NULL);
    if (write(client->log, line, strlen(line)) != (ssize_t)strlen(line))
        (void)file_fail(&client->trouble, "write", client->options.log_path);
}

static void finish(errand *job, llm_outcome outcome, const char *problem)
{
    g_autofree char *named = g_strdup_printf("%s: %s", job->request.model->label, problem);
    job->request.finish(job->request.context, outcome, outcome == LLM_ANSWERED ? NULL : named);
    llm_transfer_clear(&job->transfer);
    json_decref(job->request.question.texts);
    json_decref(job->request.question.schema);
    g_string_chunk_free(job->texts);
    g_free(job->cache_path);
    g_free(job->body);
    g_free(job->url);
    g_free(job);
}

static bool answer_from_cache(llm_client *client, errand *job)
{
    g_autoptr(json_t) content =
        job->cache_path && !job->looked_up ? llm_cache_get(job->cache_path) : NULL;
    job->looked_up = true;
    if (!content || !job->request.accept(job->request.context, content, NULL))
        return false;
    client->usage.cached++;
    log_attempt(client, job, &(llm_reply){.content = content});
    return true;
}

static void send_now(llm_client *client, errand *job)
{
    ferrule_error error = {.message = "libcurl could not start a transfer"};
    if (!llm_transfer_init(&job->transfer, job->request.model, job->url, job->body,
                           client->options.timeout_ms, &error) ||
        curl_easy_setopt(job->transfer.handle, CURLOPT_PRIVATE, job) != CURLE_OK ||
        curl_multi_add_handle(client->multi, job->transfer.handle) != CURLM_OK) {
        finish(job, LLM_UNUSABLE, error.message);
        return;
    }
    job->started_ms = clock_steady_ms();
    client->reserved_tokens += job->most_tokens;
    client->active++;
    client->usage.sent++;
}

static bool is_covered(const llm_client *client, uint64_t tokens)
{
    uint64_t budget = client->options.token_budget;
    return budget == 0 || client->usage.tokens + tokens <= budget;
}

/* Settles or sends what can be, and returns how long the rest may be left alone. */
static int start_waiting(llm_client *client)
{
    int64_t now_ms = clock_steady_ms(), idle_ms = LONGEST_POLL_MS;
    for (guint turns = client->waiting.length; turns > 0; turns--) {
        errand *job = g_queue_pop_head(&client->waiting);
        int64_t pause_ms = job->server->resume_ms - now_ms, wait_ms = 0;
        if (answer_from_cache(client, job)) {
            finish(job, LLM_ANSWERED, "");
        } else if (client->trouble.status || job->server->lost) {
            finish(job, LLM_UNUSABLE,
                   job->server->lost ? job->server->lost : client->trouble.message);
        } else if (!is_covered(client, job->most_tokens)) {
            finish(job, LLM_REFUSED, "--token-budget is spent; run again to go on from the cache");
        } else if (pause_ms <= 0 && client->active < client->options.concurrency &&
                   is_covered(client, client->reserved_tokens + job->most_tokens)) {
            send_now(client, job);
        } else {
            g_queue_push_tail(&client->waiting, job);
            wait_ms = pause_ms > 0 ? pause_ms : LONGEST_POLL_MS;
        }
        idle_ms = MIN(idle_ms, wait_ms);
    }
    return (int)idle_ms;
}

static void charge(llm_client *client, const errand *job, CURLcode code, llm_reply *reply)
{
    const char *text = json_string_value(reply->content);
    if (code == CURLE_OPERATION_TIMEDOUT) /* the server may have done all the work */
        reply->tokens = job->most_tokens;
    else if (reply->tokens == 0 && reply->content)
        reply->tokens = job->prompt_tokens + llm_count_tokens(text ? text : "");
    client->reserved_tokens -= job->most_tokens;
    client->usage.tokens += reply->tokens;
}

/* Keeps a valid answer. Returns whether an invalid one is worth asking for again. */
static bool validate(llm_client *client, errand *job, llm_reply *reply, ferrule_error *flaw)
{
    if (job->request.accept(job->request.context, reply->content, flaw)) {
        if (job->cache_path && !llm_cache_put(job->cache_path, reply->content, &client->trouble))
            g_clear_pointer(&job->cache_path, g_free);
        return false;
    }
    llm_reply_fail(reply, LLM_REFUSED, "the reply could not be used: %s; try another model",
                   flaw->message);
    return !job->reminded && !job->request.question.texts && client->options.retries > 0;
}

static void remind(errand *job, const ferrule_error *flaw)
{
    g_autofree char *prompt =
        g_strdup_printf("%s" REMINDER, job->request.question.prompt, flaw->message);
    job->request.question.prompt = prompt;
    keep_text(job, &job->request.question.prompt);
    compose(job);
    job->reminded = true;
}

static void note_standing(standing *server, const llm_reply *reply)
{
    server->failures = reply->outcome == LLM_BUSY ? server->failures + 1 : 0;
    if (!server->lost &&
        (reply->outcome == LLM_UNUSABLE || server->failures >= FAILURES_TO_GIVE_UP))
        server->lost = g_strdup(reply->problem.message);
}

static void conclude(llm_client *client, errand *job, CURLcode code)
{
    llm_reply reply;
    ferrule_error flaw;
    llm_transfer_read(&job->transfer, code, job->request.model, job->request.question.texts,
                      &reply);
    int64_t pause_ms = http_pause_ms(job->transfer.handle, job->retries, FIRST_PAUSE_MS);
    curl_multi_remove_handle(client->multi, job->transfer.handle);
    llm_transfer_clear(&job->transfer);
    client->active--;
    charge(client, job, code, &reply);
    bool reminds = reply.outcome == LLM_ANSWERED && validate(client, job, &reply, &flaw);
    log_attempt(client, job, &reply);
    json_decref(reply.content);

    if (reminds) {
        remind(job, &flaw);
    } else if (reply.outcome == LLM_BUSY && job->retries++ < client->options.retries) {
        int64_t resume_ms = clock_steady_ms() + MAX(pause_ms, reply.pause_ms);
        job->server->resume_ms = MAX(job->server->resume_ms, resume_ms);
    } else {
        note_standing(job->server, &reply);
        finish(job, reply.outcome, reply.problem.message);
        return;
    }
    g_queue_push_head(&client->waiting, job);
}

static void work(llm_client *client, unsigned most_unfinished)
{
    do {
        int idle_ms = start_waiting(client), unused;
        if (client->waiting.length + client->active > most_unfinished)
            curl_multi_poll(client->multi, NULL, 0, idle_ms, NULL);
        curl_multi_perform(client->multi, &unused);
        for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &unused));) {
            char *job = NULL;
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &job);
            conclude(client, (errand *)job, message->data.result);
        }
    } while (client->waiting.length + client->active > most_unfinished);
}

void llm_client_make_room(llm_client *client)
{
    work(client, 2 * client->options.concurrency);
}

bool llm_client_wait(llm_client *client, ferrule_error *error)
{
    work(client, 0);
    return !client->trouble.status ||
           error_set(error, client->trouble.status, "%s", client->trouble.message);
}

llm_usage llm_client_usage(const llm_client *client)
{
    return client->usage;
}
