#include "services/coap-edge/cli/session.h"

enum { WAIT_MS = 100, MAX_STORED_BYTES = 64 << 20, BOOKKEEPING_BYTES = 128 };

typedef struct {
    uint16_t format;
    size_t size, cost;
    uint8_t content[];
} resource;

typedef struct {
    session base;
    char **listen;
    gboolean read_only;
    GHashTable *resources; /* by path */
    size_t stored_bytes;
} server;

static bool discard(server *job, const char *path)
{
    const resource *old = g_hash_table_lookup(job->resources, path);
    job->stored_bytes -= old ? old->cost : 0;
    return g_hash_table_remove(job->resources, path);
}

/* Returns the response's code. */
static int store(server *job, const char *path, uint16_t format, bytes content)
{
    const resource *old = g_hash_table_lookup(job->resources, path);
    size_t cost = BOOKKEEPING_BYTES + strlen(path) + content.size;
    if (job->stored_bytes - (old ? old->cost : 0) + cost > MAX_STORED_BYTES)
        return 413;
    bool existed = discard(job, path);
    resource *fresh = g_malloc(sizeof *fresh + content.size);
    *fresh = (resource){format, content.size, cost};
    memcpy(fresh->content, content.data, content.size);
    g_hash_table_insert(job->resources, g_strdup(path), fresh);
    job->stored_bytes += cost;
    return existed ? 204 : 201;
}

static void print_request(const server *job, const ferrule_coap_request *request)
{
    static const char *const methods[] = {
        [FERRULE_POST] = "POST", [FERRULE_PUT] = "PUT", [FERRULE_DELETE] = "DELETE"};
    const printer *out = &job->base.out;
    const char *method = methods[request->method];
    g_autofree char *label = g_strdup_printf("%s %s %s", request->sender, method, request->path);
    g_autofree char *query = request->query ? g_utf8_make_valid(request->query, -1) : NULL;
    if (request->method != FERRULE_DELETE || out->json || out->verbose)
        printer_payload(out, label, (bytes){request->payload, request->size},
                        json_pack("{ss ss ss* ss si}", "method", method, "path", request->path,
                                  "query", query, "sender", request->sender, "format",
                                  request->format));
}

static void on_request(void *context, const ferrule_coap_request *request,
                       ferrule_coap_response *response)
{
    server *job = context;
    if (request->method == FERRULE_GET) {
        const resource *found = g_hash_table_lookup(job->resources, request->path);
        if (found)
            *response =
                (ferrule_coap_response){205, found->format, found->content, found->size, NULL};
        return;
    }
    if (job->read_only)
        response->code = 405;
    else if (request->method == FERRULE_DELETE)
        response->code = discard(job, request->path) ? 202 : 404;
    else
        response->code =
            store(job, request->path, request->format, (bytes){request->payload, request->size});
    if (response->code < 400) {
        print_request(job, request);
        ferrule_coap_notify(job->base.coap, request->path);
    }
}

static bool set_own(server *job, bytes content, ferrule_error *error)
{
    const session *base = &job->base;
    if (store(job, base->target.path, (uint16_t)base->format, content) >= 400)
        return error_set(error, FERRULE_INVALID, "clients have filled the %d MiB for resources",
                         MAX_STORED_BYTES >> 20);
    ferrule_coap_notify(base->coap, base->target.path);
    return true;
}

static bool keep_serving(server *job, ferrule_error *error)
{
    session *base = &job->base;
    bytes line;
    session_step step = SESSION_END;
    while (base->lines && (step = session_next_line(base, &line, error)) == SESSION_LINE)
        if (!set_own(job, line, error))
            return false;
    bool fine = step == SESSION_END;
    while (fine && !session_is_stopping())
        fine = ferrule_coap_run(base->coap, WAIT_MS, error);
    return fine;
}

/* Better to say so now than to refuse every request. */
static bool check_rights(const session *base, ferrule_error *error)
{
    return !*base->target.path ||
           (node_seal_patiently(base->coap, FRAME_RESPONSE, base->target.path, (bytes){0}, error)
                .size &&
            member_may_subscribe(base->coap->member, base->target.path, error));
}

static bool serve(command_line *line G_GNUC_UNUSED, void *context, ferrule_error *error)
{
    server *job = context;
    session *base = &job->base;
    bool has_content = base->message || base->file;
    if (!base->target.origin || ((has_content || base->lines) && !*base->target.path))
        return error_set(error, FERRULE_INVALID,
                         "give the URL to serve, with a path for -m, -f or -l to set, such as "
                         "coap://127.0.0.1:5683/line1/valve");
    g_autoptr(GPtrArray) urls = g_ptr_array_new();
    g_ptr_array_add(urls, base->target.origin);
    for (char **url = job->listen; url && *url; url++)
        g_ptr_array_add(urls, *url);
    g_ptr_array_add(urls, NULL);
    const ferrule_coap_options options = {.listen = (const char *const *)urls->pdata,
                                          .on_request = on_request};
    if (!session_open(base, options, error) ||
        (has_content && !set_own(job, session_payload(base), error)) || !check_rights(base, error))
        return false;
    session_catch_signals();
    fprintf(stderr, "serving at %s\n", base->target.origin);
    return keep_serving(job, error);
}

int serve_command(int argc, char **argv)
{
    g_autoptr(GHashTable) resources =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    server job = {.resources = resources};
    const GOptionEntry own[] = {
        {"listen", 0, 0, G_OPTION_ARG_STRING_ARRAY, &job.listen, "Listen here too; may be repeated",
         "URL"},
        {"read-only", 0, 0, G_OPTION_ARG_NONE, &job.read_only, "Answer only GET", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const session_command definition = {
        {"ferrule coap serve", "URL",
         "Serves resources from memory, on any path in the member's groups. It prints what is put "
         "or posted, as an actuator would take it.\n-m, -f and -l set the URL's own path, as a "
         "sensor would.",
         "ferrule coap serve coap://127.0.0.1:5683/line1/valve -m closed --as valve.identity", own},
        SESSION_SENDS,
        serve};
    return session_run(&definition, argc, argv, &job.base);
}
