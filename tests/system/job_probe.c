/* A job service whose jobs do as their parameters say, for test_jobs.py. It takes the place of
 * malxd, and with `submit` is a client. */
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/runtime/command.h"
#include "common/runtime/jobs/job_client.h"
#include "common/sdk/member/file.h"

typedef struct {
    char *model;
} probe_settings;

static const config_field fields[] = {CONFIG_FIELD(probe_settings, model, CONFIG_PATH, ), {0}};

static void *open_model(const void *settings, char **edition, ferrule_error *error)
{
    g_autoptr(secret_bytes) text = file_read(((const probe_settings *)settings)->model, 100, error);
    *edition = text ? g_strndup((char *)text->data, text->len) : NULL;
    return g_strdup(*edition);
}

static char *list_files(const pb_job_request *request)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < request->n_files; i++) {
        const pb_job_file *file = request->files[i];
        g_autofree char *sum =
            g_compute_checksum_for_data(G_CHECKSUM_SHA256, file->content.data, file->content.len);
        g_string_append_printf(list, "%s %s\n", file->name, sum);
    }
    return g_string_free(list, FALSE);
}

static char *obey(char **words, const char *model, const pb_job_request *request)
{
    const char *verb = words[0];
    if (strcmp(verb, "crash") == 0)
        raise(SIGKILL);
    if (strcmp(verb, "await") == 0) /* until the test writes the word into the model's file */
        for (char *text = NULL; g_strcmp0(text, words[2]) != 0; g_usleep(20 * 1000))
            g_file_get_contents(words[1], &text, NULL, NULL);
    if (strcmp(verb, "allocate") == 0)
        memset(g_malloc((size_t)1 << 30), 1, 1);
    if (strcmp(verb, "read") == 0)
        return g_strdup(fopen(words[1], "r") ? "allowed" : "refused");
    if (strcmp(verb, "socket") == 0)
        return g_strdup(socket(AF_INET, SOCK_STREAM, 0) >= 0 ? "allowed" : "refused");
    if (strcmp(verb, "signal") == 0)
        return g_strdup(kill(getppid(), 0) == 0 ? "allowed" : "refused");
    if (strcmp(verb, "environment") == 0)
        return g_strjoinv(" ", environ);
    return strcmp(verb, "model") == 0 ? g_strdup(model) : list_files(request);
}

static bool run(const void *settings G_GNUC_UNUSED, void *model, const pb_job_request *request,
                pb_job_result *result, ferrule_error *error)
{
    g_autofree char *order = g_strndup((char *)request->parameters.data, request->parameters.len);
    g_auto(GStrv) words = g_strsplit(order, " ", -1);
    if (strcmp(order, "fail") == 0)
        return error_set(error, FERRULE_INVALID, "as asked");
    if (strcmp(order, "alert") == 0) {
        pb_job_alert *alert = pb_job_alert_new();
        message_set_text(&alert->kind, "probe");
        MESSAGE_APPEND(result, alerts, alert);
    }
    g_autofree char *answer = obey(words, model, request);
    message_set_bytes(&result->content, bytes_of_text(answer));
    return true;
}

static bool submit(command_line *line, void *context G_GNUC_UNUSED, ferrule_error *error)
{
    g_autoptr(secret_bytes) content = file_read(line->operands[1], 2 * JOB_MAX_BYTES, error);
    if (!content)
        return false;
    g_autoptr(pb_job_request) request = pb_job_request_new();
    message_set_text(&request->kind, "plain");
    message_set_bytes(&request->parameters, bytes_of_text(line->operands[0]));
    job_request_add(request, line->operands[1], bytes_of_array(content));
    g_autoptr(pb_job_result) result = job_run(line->directory, "malxd", request, error);
    if (result)
        fwrite(result->content.data, 1, result->content.len, stdout);
    return result != NULL;
}

int main(int argc, char **argv)
{
    static const job_kind plain = {"plain", fields, sizeof(probe_settings), .open = open_model,
                                   .run = run},
                          cached = {
                              "cached",           fields,    sizeof(probe_settings), .cached = true,
                              .open = open_model, .run = run};
    static const job_service service = {"malxd", "Runs test jobs.", {&plain, &cached}};
    const command_syntax syntax = {"submit", "ORDER FILE", "Submits one.", "", NULL};
    return argc > 1 && strcmp(argv[1], "submit") == 0
               ? command_run(&syntax, argc - 1, argv + 1, submit, NULL)
               : job_service_main(&service, argc, argv);
}
