#include <errno.h>

#include "common/runtime/config.h"
#include "services/vulnd/code/pass.h"
#include "services/vulnd/code/scan/commands.h"
#include "services/vulnd/code/scan/output.h"
#include "services/vulnd/code/scan/project.h"
#include "services/vulnd/code/scan/remote.h"
#include "services/vulnd/code/scan/sift.h"

enum { MOST_THREADS = 256 };

typedef struct {
    code_selection selection;
    char *format_name, *confidence_name, *threshold_name;
    char *output, *baseline, *new_baseline, *revision;
    char **rule_files;
    gint threads;
    gboolean remote, strict;
    const code_pass *pass; /* or NULL */

    uint32_t format;
    code_confidence shown, threshold;
    bool pass_failed;
} scan_options;

static bool read_level(const char *option, const char *name, code_confidence *level,
                       bool may_be_never, ferrule_error *error)
{
    const char *const names[] = {"low", "medium", "high", may_be_never ? "never" : NULL, NULL};
    uint32_t position = *level + 1;
    bool known = !name || config_read_choice(names, option, name, &position, error);
    *level = position - 1;
    return known;
}

/* `--write-baseline a.c b.c` is a slip that would cost a source file. */
static bool check_target(const char *option, const char *path, ferrule_error *error)
{
    return !path || !code_path_is_source(path) ||
           error_set(error, FERRULE_INVALID, "%s would write over %s; name a file for the report",
                     option, path);
}

static bool check_files(const scan_options *options, ferrule_error *error)
{
    if (options->new_baseline && (options->baseline || options->revision))
        return error_set(error, FERRULE_INVALID,
                         "--write-baseline accepts every finding; leave out %s",
                         options->baseline ? "--baseline" : "--changed");
    return check_target("--output", options->output, error) &&
           check_target("--write-baseline", options->new_baseline, error);
}

static bool check_options(scan_options *options, const command_line *line, ferrule_error *error)
{
    static const char *const formats[] = {"json", "text", "sarif", "html", NULL};
    options->format = line->json ? FORMAT_JSON : FORMAT_TEXT;
    options->shown = CONFIDENCE_MEDIUM;
    if (options->threads < 0 || options->threads > MOST_THREADS)
        return error_set(error, FERRULE_INVALID, "--threads takes 1 to %d", MOST_THREADS);
    if ((options->format_name &&
         !config_read_choice(formats, "--format", options->format_name, &options->format, error)) ||
        !read_level("--confidence", options->confidence_name, &options->shown, false, error))
        return false;
    options->threshold = options->shown;
    if (!read_level("--fail-on", options->threshold_name, &options->threshold, true, error))
        return false;
    options->shown = MIN(options->shown, options->threshold);
    return check_files(options, error) &&
           (!options->pass || options->pass->start(options->pass->context, error));
}

static bool read_rules(code_plan *plan, char *const *paths, GPtrArray *texts, ferrule_error *error)
{
    for (; paths && *paths; paths++) {
        char *text = code_read_text(*paths, CODE_LARGEST_FILE, error);
        if (!text)
            return false;
        g_ptr_array_add(texts, text);
        if (!code_rules_add(plan->rules, text, *paths, error))
            return false;
    }
    return true;
}

static bool run_pass(scan_options *options, code_project *project, code_results *results,
                     ferrule_error *error)
{
    const GPtrArray *found = results->findings;
    guint count = found->len;
    g_autoptr(GPtrArray) units = code_project_units(project);
    g_autoptr(code_results) added = code_results_new();
    g_autofree code_confidence *before = g_new(code_confidence, count);
    for (guint i = 0; i < count; i++)
        before[i] = ((code_finding *)found->pdata[i])->confidence;
    if (!options->pass->run(options->pass->context, units, found, added, error))
        return false;
    for (guint i = 0; i < count; i++) {
        code_finding *finding = found->pdata[i];
        finding->confidence = MAX(finding->confidence, before[i]);
    }
    options->pass_failed = added->undetermined->len;
    code_results_merge(results, added);
    return true;
}

static code_results *analyse(scan_options *options, code_plan *plan, const GPtrArray *rules,
                             const char *directory, ferrule_error *error)
{
    const code_pass *pass = options->pass;
    bool has_pass = pass && (!pass->is_wanted || pass->is_wanted(pass->context));
    g_autoptr(code_project) project = code_project_parse(
        plan, options->remote && !has_pass ? PROJECT_DIRECTIVES : PROJECT_THOROUGH);
    g_autoptr(code_results) results = options->remote
                                          ? code_scan_remotely(plan, rules, directory, error)
                                          : code_project_analyse(project);
    if (!results || (has_pass && !run_pass(options, project, results, error)))
        return NULL;
    code_sift(results, plan, options->shown);
    return g_steal_pointer(&results);
}

/* The current folder if everything is inside it; else the deepest that holds everything. */
static char *find_root(char *const *paths)
{
    char *root = NULL;
    bool all_inside = true;
    for (; *paths; paths++) {
        g_autofree char *usual = code_path_usual(*paths, NULL);
        g_autofree char *absolute = g_canonicalize_filename(*paths, NULL);
        g_autofree char *own =
            g_strconcat(absolute, g_file_test(absolute, G_FILE_TEST_IS_DIR) ? "/" : "", NULL);
        all_inside &= !g_path_is_absolute(usual);
        root = root ? root : g_strdup(own);
        size_t shared = 0;
        while (root[shared] && root[shared] == own[shared])
            shared++;
        root[shared] = '\0';
        strrchr(root, '/')[1] = '\0';
    }
    if (!all_inside)
        return root;
    g_free(root);
    return g_get_current_dir();
}

static bool write_report(const code_results *results, code_format format, char *const *scanned,
                         const char *path, ferrule_error *error)
{
    g_autofree char *root = find_root(scanned), *report = code_output(results, format, root);
    FILE *out = path ? fopen(path, "we") : stdout;
    bool written = out && fputs(report, out) != EOF;
    written &= !out || (path ? fclose(out) : fflush(out)) == 0;
    return written || error_set(error, FERRULE_INVALID, "cannot write %s: %s",
                                path ? path : "the report", g_strerror(errno));
}

static GHashTable *read_baseline(const char *path, ferrule_error *error)
{
    g_autofree char *text = code_read_text(path, CODE_LARGEST_JSON, error);
    return text ? code_baseline_parse(text, path, error) : NULL;
}

static bool write_baseline(code_results *results, char *const *scanned, const char *path,
                           ferrule_error *error)
{
    for (guint i = 0; i < results->findings->len; i++)
        ((code_finding *)results->findings->pdata[i])->in_baseline = true;
    return write_report(results, FORMAT_JSON, scanned, path, error);
}

/* A scan that read nothing must not pass for a clean one. */
static bool check_any_read(const code_results *results, ferrule_error *error)
{
    return results->files || !results->undetermined->len ||
           error_set(error, FERRULE_INVALID, "nothing was scanned: %s",
                     g_array_index(results->undetermined, code_omission, 0).reason);
}

static bool scan(command_line *line, void *context, ferrule_error *error)
{
    scan_options *options = context;
    g_autoptr(code_plan) plan = code_plan_new();
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) baseline = NULL;
    plan->threads = options->threads ? (unsigned)options->threads : plan->threads;
    if (!check_options(options, line, error) ||
        !read_rules(plan, options->rule_files, rules, error) ||
        (options->baseline && !(baseline = read_baseline(options->baseline, error))) ||
        !code_plan_select(plan, &options->selection, line->operands, error) ||
        (options->revision && !code_plan_keep_changed(plan, options->revision, error)))
        return false;
    g_autoptr(code_results) results = analyse(options, plan, rules, line->directory, error);
    if (!results || !check_any_read(results, error))
        return false;
    if (baseline)
        code_baseline_apply(baseline, results);
    if ((options->new_baseline &&
         !write_baseline(results, line->operands, options->new_baseline, error)) ||
        !write_report(results, options->format, line->operands, options->output, error))
        return false;
    if (options->output) {
        g_autofree char *summary = output_summary(results);
        fprintf(stderr, "%s\n", summary);
    }
    line->findings = code_count_open(results, options->threshold) ||
                     (options->strict && results->undetermined->len);
    return line->findings || !options->pass_failed ||
           error_set(error, FERRULE_UNREACHABLE,
                     "the model gave no verdict on some functions; the report lists them as "
                     "undetermined");
}

int code_scan_command(int argc, char **argv, const code_pass *pass)
{
    scan_options options = {.pass = pass};
    const GOptionEntry own[] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &options.format_name,
         "text (default), json, sarif or html", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output, "Write the report to a file",
         "FILE"},
        {"confidence", 0, 0, G_OPTION_ARG_STRING, &options.confidence_name,
         "The least that is shown: low, medium (default) or high", "LEVEL"},
        {"fail-on", 0, 0, G_OPTION_ARG_STRING, &options.threshold_name,
         "The least that makes the exit status 1, or never (default: whatever is shown)", "LEVEL"},
        {"strict", 0, 0, G_OPTION_ARG_NONE, &options.strict,
         "Also fail if anything is undetermined", NULL},
        {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &options.baseline,
         "Accept the findings of an earlier JSON or SARIF report", "FILE"},
        {"write-baseline", 0, 0, G_OPTION_ARG_FILENAME, &options.new_baseline,
         "Accept today's findings, and save them for --baseline", "FILE"},
        {"changed", 0, 0, G_OPTION_ARG_STRING, &options.revision,
         "Report only on what involves a file that differs from a Git revision", "REVISION"},
        {"rules", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.rule_files,
         "Add sources, sinks, sanitisers and other rules", "FILE"},
        {"threads", 'j', 0, G_OPTION_ARG_INT, &options.threads,
         "How many (default: one for each core)", "N"},
        {"remote", 0, 0, G_OPTION_ARG_NONE, &options.remote,
         "Have the deployment's vulnd do the analysis", NULL},
    };
    g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    g_array_set_size(entries, CODE_SELECTION_OPTIONS);
    code_selection_options(&options.selection, (GOptionEntry *)(void *)entries->data);
    g_array_prepend_vals(entries, own, G_N_ELEMENTS(own));
    for (const GOptionEntry *entry = pass ? pass->options : NULL; entry && entry->long_name;
         entry++)
        g_array_append_vals(entries, entry, 1);
    const command_syntax syntax = {
        "ferrule code scan", "PATH...",
        "Finds flaws in C and C++ source. It needs no build and no headers.",
        "ferrule code scan src --exclude vendor --format sarif -o scan.sarif",
        (GOptionEntry *)(void *)entries->data};
    return code_command_run(&syntax, argc, argv, scan, &options);
}
