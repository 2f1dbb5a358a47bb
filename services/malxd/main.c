/* malxd: scores and explains Windows programs, as jobs. All that reads a file runs in the confined
 * child, which has loaded the model. */
#include "common/runtime/jobs/job.h"
#include "services/malxd/question.h"

typedef struct {
    char *model;
    char **allow_lists;
    uint32_t alert_band; /* from 1, which is BAND_MODERATE */
} malware_settings;

static const config_field fields[] = {
    CONFIG_FIELD(malware_settings, model, CONFIG_PATH, .required = true),
    CONFIG_FIELD(malware_settings, allow_lists, CONFIG_PATHS, ),
    CONFIG_FIELD(malware_settings, alert_band, CONFIG_CHOICE, .fallback = "high",
                 .choices = (const char *const[]){"moderate", "elevated", "high", "none", NULL}),
    {0},
};

typedef struct {
    malware_model *model;
    scanner *reader;
    allow_list *allowed;
} malware_state;

/* Covers all that a result depends on besides its request. */
static char *edition_of(const malware_settings *settings, const malware_state *state)
{
    g_autoptr(GList) hashes =
        g_list_sort(g_hash_table_get_keys(state->allowed), (GCompareFunc)strcmp);
    g_autoptr(GChecksum) list = g_checksum_new(G_CHECKSUM_SHA256);
    for (const GList *hash = hashes; hash; hash = hash->next)
        g_checksum_update(list, hash->data, -1);
    return g_strdup_printf(FERRULE_VERSION " %s %s %u", state->model->sha256,
                           g_checksum_get_string(list), settings->alert_band);
}

static void *open_model(const void *given, char **edition, ferrule_error *error)
{
    const malware_settings *settings = given;
    g_autoptr(malware_model) model = model_load(settings->model, error);
    g_autoptr(scanner) reader = model ? scanner_new(model, error) : NULL;
    allow_list *allowed =
        reader ? allow_list_load((const char *const *)settings->allow_lists, error) : NULL;
    if (!allowed)
        return NULL;
    malware_state *state = g_new(malware_state, 1);
    *state = (malware_state){g_steal_pointer(&model), g_steal_pointer(&reader), allowed};
    *edition = edition_of(settings, state);
    return state;
}

/* The band is the service's own, whatever the request asked for. */
static void raise_alert(const malware_settings *settings, const json_t *verdict,
                        pb_job_result *result)
{
    double score = json_number_value(json_object_get(verdict, "score"));
    size_t band = band_of(score, 0);
    if (band < settings->alert_band || json_is_true(json_object_get(verdict, "allowed")))
        return;
    g_autofree char *reason =
        g_strdup_printf("scores %.3f, in the %s band; check it with its vendor before it runs",
                        score, score_bands[band].name);
    pb_job_alert *alert = pb_job_alert_new();
    alert->score = score;
    message_set_text(&alert->kind, "executable");
    message_set_text(&alert->reason, reason);
    MESSAGE_APPEND(result, alerts, alert);
}

static json_t *scan(const malware_settings *settings, const malware_state *state,
                    const pb_malware_query *query, bytes file, pb_job_result *result)
{
    json_t *verdict = scanner_judge(state->reader, file, query);
    allow_list_apply(state->allowed, verdict);
    result->findings = verdict_needs_attention(verdict);
    raise_alert(settings, verdict, result);
    return verdict;
}

static json_t *explain(const malware_state *state, const pb_malware_query *query,
                       const pb_job_request *request, ferrule_error *error)
{
    g_autofree float *row = request->n_files ? g_new(float, state->model->columns->count) : NULL;
    if (row && !scanner_read(state->reader, bytes_of_field(request->files[0]->content), row, error))
        return NULL;
    return question_answer(state->model, query, row, error);
}

static bool run(const void *settings, void *state, const pb_job_request *request,
                pb_job_result *result, ferrule_error *error)
{
    g_autoptr(pb_malware_query) query =
        pb_malware_query_unpack(bytes_of_field(request->parameters));
    bool is_scan = query && query->question <= QUESTION(SCAN);
    if (!query || request->n_files > 1 || (is_scan && request->n_files == 0))
        return error_set(error, FERRULE_INVALID,
                         "a malware job is a MalwareQuery and one file; send a job for each file");
    if (!question_check(query, error))
        return false;
    g_autoptr(json_t) reply =
        is_scan ? scan(settings, state, query, bytes_of_field(request->files[0]->content), result)
                : explain(state, query, request, error);
    g_autofree char *text = reply ? json_dumps(reply, JSON_COMPACT) : NULL;
    if (text)
        message_set_bytes(&result->content, bytes_of_text(text));
    return text;
}

int main(int argc, char **argv)
{
    static const job_kind malware = {
        "malware",          fields,    sizeof(malware_settings), .cached = true,
        .open = open_model, .run = run};
    static const job_service service = {
        "malxd", "Scores Windows programs, and explains the model.", {&malware}};
    return job_service_main(&service, argc, argv);
}
