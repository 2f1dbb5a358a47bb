#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/sdk/member/file.h"
#include "services/vulnd/weakness/commands.h"

enum { BUFFER_BYTES = 1 << 20, BATCH = 512 };

typedef struct {
    char *model;
    double confidence;
} predict_options;

typedef struct {
    weakness_model *model;
    double confidence;
    bool json;
    prediction *predictions;
    GString *out;
} predictor;

static void append_guess(GString *out, const guess *made)
{
    g_autofree char *id = command_printable(made->kind->id);
    g_string_append_printf(out, " %s %.2f", id, (double)made->probability);
    for (size_t index = 0; index < made->word_count; index++)
        g_string_append_printf(out, "%s%.*s", index ? ", " : " (", made->words[index].size,
                               made->words[index].start);
    g_string_append(out, made->word_count ? ")" : "");
}

static void append_text(GString *out, const prediction *made)
{
    g_autofree char *answer = made->answer
                                  ? g_strjoin(" ", made->answer->id, made->answer->name, NULL)
                                  : g_strdup("unsure");
    g_autofree char *shown = command_printable(g_strchomp(answer));
    g_string_append_printf(out, "%s%s", made->outcome == VERDICT_PARENT ? "some kind of " : "",
                           shown);
    for (size_t rank = 0; rank < made->guess_count; rank++)
        append_guess(g_string_append(out, rank ? ";" : ":"), &made->guesses[rank]);
}

static void answer(predictor *job, const char *const *texts, size_t count)
{
    weakness_model_predict(job->model, texts, count, job->confidence, job->predictions);
    g_string_truncate(job->out, 0);
    for (size_t index = 0; index < count; index++) {
        if (job->json)
            prediction_append_json(job->model, &job->predictions[index], job->confidence, job->out);
        else
            append_text(job->out, &job->predictions[index]);
        g_string_append_c(job->out, '\n');
    }
    fwrite(job->out->str, 1, job->out->len, stdout);
}

/* Answers the whole lines, and returns how many bytes they took. */
static size_t answer_lines(predictor *job, char *buffer, size_t size)
{
    const char *texts[BATCH];
    size_t count = 0, used = 0;
    for (char *end; (end = memchr(buffer + used, '\n', size - used));
         used = (size_t)(end + 1 - buffer)) {
        *end = '\0';
        texts[count++] = buffer + used;
        if (count == BATCH) {
            answer(job, texts, count);
            count = 0;
        }
    }
    answer(job, texts, count);
    fflush(stdout);
    return used;
}

/* Whatever has arrived is one batch, so a program that waits for each answer gets it at once. */
static bool answer_file(predictor *job, int file, const char *name, ferrule_error *error)
{
    g_autofree char *buffer = g_malloc(BUFFER_BYTES + 1);
    size_t size = 0;
    for (ssize_t got; (got = read(file, buffer + size, BUFFER_BYTES - size)) != 0;) {
        if (got < 0)
            return error_set(error, FERRULE_INVALID, "cannot read %s: %s", name, g_strerror(errno));
        if (memchr(buffer + size, '\0', (size_t)got))
            return error_set(error, FERRULE_INVALID, "%s is UTF-16, or not text; save it as UTF-8",
                             name);
        size += (size_t)got;
        size_t used = answer_lines(job, buffer, size);
        memmove(buffer, buffer + used, size -= used);
        if (size == BUFFER_BYTES)
            return error_set(error, FERRULE_INVALID,
                             "%s has a line of over 1 MiB; give one description a line", name);
    }
    if (size > 1 && memchr(buffer, '\r', size - 1))
        return error_set(error, FERRULE_INVALID,
                         "%s ends its lines with CR alone; save it with LF or CRLF", name);
    buffer[size] = '\n';
    answer_lines(job, buffer, size + (size > 0));
    return true;
}

static bool predict(command_line *line, void *context, ferrule_error *error)
{
    const predict_options *options = context;
    if (!option_check_confidence(options->confidence, error))
        return false;
    g_autofree char *path = weakness_model_path(line, options->model);
    g_autoptr(weakness_model) model = weakness_model_load(path, error);
    if (!model)
        return false;
    const char *name =
        line->operands && strcmp(line->operands[0], "-") != 0 ? line->operands[0] : NULL;
    g_auto(file_descriptor) file = name ? open(name, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (file < 0)
        return error_set(error, FERRULE_INVALID, "cannot open %s: %s; check the path",
                         name ? name : "standard input", g_strerror(errno));
    g_autofree prediction *predictions = g_new(prediction, BATCH);
    g_autoptr(GString) out = g_string_new(NULL);
    predictor job = {model, options->confidence, line->json, predictions, out};
    return answer_file(&job, file, name ? name : "standard input", error) &&
           (!ferror(stdout) || file_fail(error, "write", "the output"));
}

int weakness_predict_command(int argc, char **argv)
{
    predict_options options = {.confidence = WEAKNESS_CONFIDENCE};
    const GOptionEntry entries[] = {
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &options.model, "(default: the deployment's)",
         "MODEL"},
        OPTION_CONFIDENCE(&options.confidence),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule weakness predict", "[FILE]",
        "Name the three likeliest weaknesses for each line of a file or of standard input.",
        "echo 'A long SSID overflows a stack buffer' | ferrule weakness predict --model "
        "weakness.model",
        entries};
    return command_run(&syntax, argc, argv, predict, &options);
}
