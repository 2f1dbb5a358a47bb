#include "services/malxd/cli/commands.h"
#include "services/malxd/cli/inputs.h"
#include "services/malxd/cli/judges.h"
#include "services/malxd/cli/present.h"
#include "services/malxd/cli/remote.h"

enum { FILES_AT_ONCE = 32 };

typedef struct {
    char *model, *html, **allow_lists;
    gboolean remote, shapley;
    int top;
    double high;
} scan_options;

/* A file whose verdict is not yet shown: it has either that, a hearing or a job. */
typedef struct {
    char *path, *job;
    hearing *local;
    json_t *verdict;
    bool named;
} pending_file;

typedef struct {
    command_line *line;
    const scan_options *options;
    const pb_malware_query *query;
    allow_list *allowed;
    judges *panel;
    job_client *client;
    GQueue pending;
    json_t *noteworthy; /* verdicts for the report */
    size_t shown, bands[BAND_COUNT], malformed, allowed_count, passed_over, failed;
    ferrule_error first_failure;
} scan_run;

static void pending_file_free(pending_file *file)
{
    g_free(file->path);
    g_free(file->job);
    json_decref(file->verdict);
    g_free(file);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pending_file, pending_file_free)

static void tally(scan_run *run, const json_t *verdict)
{
    run->shown++;
    run->line->findings |= verdict_needs_attention(verdict);
    if (json_is_true(json_object_get(verdict, "allowed"))) {
        run->allowed_count++;
    } else if (verdict_has(verdict, "status", "malformed")) {
        run->malformed++;
    } else if (verdict_has(verdict, "status", "scored")) {
        run->bands[band_of(number_in(verdict, "score"), run->query->high)]++;
    } else if (run->failed++ == 0) {
        bool other = verdict_has(verdict, "status", "not_pe");
        error_format(&run->first_failure, FERRULE_INVALID, "%s%s%s",
                     other ? text_in(verdict, "path") : "", other ? " is not a PE file: " : "",
                     text_in(verdict, "reason"));
    }
}

static void show(scan_run *run, pending_file *file)
{
    if (!file->named && verdict_has(file->verdict, "status", "not_pe")) {
        run->passed_over++;
        return;
    }
    g_autoptr(json_t) verdict = present_with_path(file->path, g_steal_pointer(&file->verdict));
    allow_list_apply(run->allowed, verdict);
    tally(run, verdict);
    bool quiet = json_is_true(json_object_get(verdict, "allowed")) ||
                 (verdict_has(verdict, "band", score_bands[BAND_LOW].name) &&
                  !verdict_needs_attention(verdict));
    bool in_full = !quiet || run->options->top || (file->named && !run->line->operands[1]);
    if (run->line->json)
        command_print_json(json_incref(verdict));
    else
        present_verdict(NULL, verdict, in_full);
    if (run->options->html && in_full)
        json_array_append(run->noteworthy, verdict);
}

static bool show_until(scan_run *run, guint left, ferrule_error *error)
{
    while (run->pending.length > left) {
        g_autoptr(pending_file) file = g_queue_pop_head(&run->pending);
        if (file->local)
            file->verdict = judges_await(run->panel, file->local);
        if (file->job && !(file->verdict = remote_await(run->client, file->job, error))) {
            if (error->status != FERRULE_SYSTEM) /* else it was this file alone that failed */
                return false;
            file->verdict = verdict_unscored("undetermined", error->message);
        }
        show(run, file);
    }
    return true;
}

static bool take_file(void *context, const input_file *input, ferrule_error *error)
{
    scan_run *run = context;
    pending_file *file = g_new(pending_file, 1);
    *file = (pending_file){.path = g_strdup(input->path), .named = input->named};
    g_queue_push_tail(&run->pending, file);
    if (input->trouble)
        file->verdict = verdict_unscored("undetermined", input->trouble->message);
    else if (run->panel)
        file->local = judges_submit(run->panel, input->content);
    else if (input->content.size > REMOTE_LARGEST_FILE)
        file->verdict =
            verdict_unscored("undetermined", "a file is over 255 MiB; scan it without --remote");
    else if (!(file->job =
                   remote_submit(run->client, run->query, input->path, input->content, error)))
        return false;
    return show_until(run, FILES_AT_ONCE, error);
}

static char *summarise(const scan_run *run)
{
    GString *text = g_string_new(NULL);
    for (size_t band = BAND_COUNT; band-- > 0;)
        g_string_append_printf(text, "%zu %s, ", run->bands[band], score_bands[band].name);
    g_string_append_printf(
        text, "%zu malformed, %zu allowed, %zu not scored; other files passed over: %zu.",
        run->malformed, run->allowed_count, run->failed, run->passed_over);
    return g_string_free(text, FALSE);
}

static int by_falling_score(gconstpointer first, gconstpointer second)
{
    double one = json_number_value(json_object_get(*(json_t *const *)first, "score"));
    double other = json_number_value(json_object_get(*(json_t *const *)second, "score"));
    return (one < other) - (one > other);
}

static bool write_report(const scan_run *run, const char *summary, ferrule_error *error)
{
    g_autoptr(report) page = report_new("Scan of Windows programs");
    report_paragraph(page, "%s", summary);
    report_paragraph(page,
                     "A score is a model's guess from a file's structure. A high one is a reason "
                     "to check with the vendor, and a low one does not show that a file is safe. "
                     "Installers and packed programs often score high.");
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (size_t index = 0; index < json_array_size(run->noteworthy); index++)
        g_ptr_array_add(order, json_array_get(run->noteworthy, index));
    g_ptr_array_sort(order, by_falling_score);
    for (guint index = 0; index < order->len; index++)
        present_verdict(page, order->pdata[index], true);
    return report_save(page, run->options->html, error);
}

static bool scan_all(scan_run *run, ferrule_error *error)
{
    bool finished = inputs_visit((const char *const *)run->line->operands, take_file, run,
                                 &run->passed_over, error) &&
                    show_until(run, 0, error);
    g_queue_clear_full(&run->pending, (GDestroyNotify)pending_file_free);
    if (!finished)
        return false;
    g_autofree char *summary = summarise(run);
    fflush(stdout);
    fprintf(stderr, "%s\n", summary);
    if (run->options->html && !write_report(run, summary, error))
        return false;
    if (run->shown == 0)
        return error_set(
            error, FERRULE_INVALID,
            "no Windows program was found, so nothing was scanned; unpack archives and "
            "installer packages (.zip, .msi, .cab) first");
    return run->failed == 0 || error_set(error, FERRULE_INVALID, "%s", run->first_failure.message);
}

static bool scan(command_line *line, void *context, ferrule_error *error)
{
    const scan_options *options = context;
    pb_malware_query query = pb_malware_query_empty();
    query.question = QUESTION(SCAN);
    query.top = (uint32_t)options->top;
    query.shapley = options->shapley;
    query.high = options->high;
    if (options->remote && options->model)
        return error_set(error, FERRULE_INVALID, REMOTE_HAS_A_MODEL);
    g_autoptr(allow_list) allowed =
        allow_list_load((const char *const *)options->allow_lists, error);
    if (!allowed || !question_check(&query, error))
        return false;
    g_autoptr(job_client) client =
        options->remote ? job_client_open(line->directory, "malxd", error) : NULL;
    g_autoptr(malware_model) model =
        options->remote ? NULL : load_chosen_model(line, options->model, error);
    g_autoptr(scanner) reader = model ? scanner_new(model, error) : NULL;
    g_autoptr(judges) panel = reader ? judges_new(reader, &query) : NULL;
    g_autoptr(json_t) noteworthy = json_array();
    scan_run run = {line, options, &query, allowed, panel, client, .noteworthy = noteworthy};
    return (client || reader) && scan_all(&run, error);
}

int command_scan(int argc, char **argv)
{
    scan_options given = {0};
    const GOptionEntry options[] = {
        MODEL_OPTION(&given.model),
        OPTION("allow", FILENAME_ARRAY, &given.allow_lists,
               "A list of the SHA-256 of known good files", "FILE"),
        OPTION("top", INT, &given.top,
               "List this many features for every file (default: 5, for notable files)", "N"),
        OPTION("shapley", NONE, &given.shapley, "Weigh features by Shapley values, which is slower",
               NULL),
        OPTION("high", DOUBLE, &given.high, "Where the highest band starts (default: 0.9)",
               "SCORE"),
        HTML_OPTION(&given.html),
        REMOTE_OPTION(&given.remote),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule malware scan", "FILE...",
        "Scores Windows programs, or those in folders, without running them.\n"
        "Exits with 1 if one is malformed or in the highest band.",
        "ferrule malware scan /media/vendor-update --allow known-good.sha256", options};
    return command_run(&syntax, argc, argv, scan, &given);
}
