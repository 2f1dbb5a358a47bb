#include "common/runtime/command.h"
#include "services/vulnd/llm/commands.h"
#include "services/vulnd/llm/known/index.h"
#include "services/vulnd/llm/options.h"

typedef struct {
    review_options shared;
    char *out, *before, *after, *cwe;
    sample fix;
    gboolean append;
} request;

static bool read_change(request *job, GPtrArray *samples, ferrule_error *error)
{
    if (!job->before && !job->after && !job->cwe && !job->fix.advisory && !job->fix.note)
        return true;
    if (!job->before || !job->after)
        return error_set(error, FERRULE_INVALID,
                         "a fix needs both versions; give --before and --after");
    job->fix.cwe = job->cwe ? sample_parse_cwe(job->cwe) : 0;
    if (job->cwe && !job->fix.cwe)
        return error_set(error, FERRULE_INVALID, "--cwe is \"%s\"; give one class, as in 787",
                         job->cwe);
    return samples_from_change(job->before, job->after, &job->fix, samples, error);
}

static bool read_inputs(request *job, char **paths, GPtrArray *samples, ferrule_error *error)
{
    for (; paths && *paths; paths++)
        if (!samples_read(*paths, samples, error))
            return false;
    return read_change(job, samples, error) &&
           (samples->len > 0 || error_set(error, FERRULE_INVALID,
                                          "there is no C or C++ function to index; give a data "
                                          "set, or --before and --after"));
}

/* Only an index is ever replaced, so that a slip of the hand costs no data set. */
static known_index *open_index(const request *job, const embedder *source, ferrule_error *error)
{
    bool exists = g_file_test(job->out, G_FILE_TEST_EXISTS);
    if (exists && job->append)
        return known_index_load(job->out, error);
    if (exists && !known_index_is_at(job->out)) {
        error_format(error, FERRULE_INVALID, "%s exists and is not an index; give another --out",
                     job->out);
        return NULL;
    }
    return known_index_new(embedder_name(source));
}

static void report_index(const command_line *line, const known_index *index, const char *path)
{
    size_t pairs = 0;
    for (guint i = 0; i < index->samples->len; i++)
        pairs += sample_is_pair(index->samples->pdata[i]);
    size_t singles = index->samples->len - pairs;
    command_report(line,
                   json_pack("{sI sI ss}", "pairs", (json_int_t)pairs, "singles",
                             (json_int_t)singles, "embedder", index->embedder_name),
                   "%s holds pairs: %zu, single functions: %zu; embedded by %s", path, pairs,
                   singles, index->embedder_name);
}

static bool build_index(command_line *line, void *context, ferrule_error *error)
{
    request *job = context;
    if (!job->out)
        return error_set(error, FERRULE_INVALID,
                         "there is nowhere to put the index; give --out FILE");
    g_autoptr(GPtrArray) samples = samples_new();
    g_autoptr(llm_model) model = NULL;
    if (!options_model(&job->shared, job->shared.embedder, &model, error) ||
        !read_inputs(job, line->operands, samples, error))
        return false;
    g_autoptr(llm_client) client = model ? options_connect(&job->shared, error) : NULL;
    const embedder source = {model, client};
    g_autoptr(known_index) index = client || !model ? open_index(job, &source, error) : NULL;
    g_autoptr(progress) bar = model ? progress_new(stderr) : NULL;
    if (!index || !known_index_add(index, samples, &source, bar, error))
        return false;
    g_clear_pointer(&bar, progress_free);
    if (!known_index_save(index, job->out, error))
        return false;
    report_index(line, index, job->out);
    return true;
}

int review_index_command(int argc, char **argv)
{
    request job = {0};
    review_options_init(&job.shared);
    const GOptionEntry own[] = {
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &job.out, "The index to write", "FILE"},
        {"append", 0, 0, G_OPTION_ARG_NONE, &job.append, "Add to it, if it exists", NULL},
        {"before", 0, 0, G_OPTION_ARG_FILENAME, &job.before, "A source file or tree before a fix",
         "PATH"},
        {"after", 0, 0, G_OPTION_ARG_FILENAME, &job.after,
         "The same after it: each changed function is a pair", "PATH"},
        {"advisory", 0, 0, G_OPTION_ARG_STRING, &job.fix.advisory,
         "What that fix is for, as in CVE-2024-1234", "ID"},
        {"cwe", 0, 0, G_OPTION_ARG_STRING, &job.cwe, "Its class", "NUMBER"},
        {"note", 0, 0, G_OPTION_ARG_STRING, &job.fix.note, "What was wrong", "TEXT"},
        G_OPTION_ENTRY_NULL,
    };
    g_autofree GOptionEntry *options = options_join(own, job.shared.entries + OPTIONS_CONNECTION);
    const command_syntax syntax = {
        "ferrule code index", "[DATA...]",
        "Index known functions, to find unpatched copies of them and to show models as examples.\n"
        "DATA is Devign, BigVul, PrimeVul, SVEN or LinuxVul, or JSON lines with \"code\" and "
        "\"fixed\".",
        "ferrule code index --before lwip-2.1.2 --after lwip-2.1.3 --out known.index", options};
    return command_run(&syntax, argc, argv, build_index, &job);
}
