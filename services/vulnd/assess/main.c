/* ferrule assess: what is likely to be wrong with a device, and what to do about it. */
#include <errno.h>

#include "common/runtime/command.h"
#include "common/runtime/jobs/job_client.h"
#include "common/sdk/member/file.h"
#include "services/vulnd/assess/job.h"
#include "services/vulnd/assess/present.h"
#include "services/vulnd/data/store.h"

enum { INPUT_MAX_BYTES = 200 << 20 };

typedef struct {
    char *vendor, *model, *firmware, *cpe, *text;
    char *format, *weakness_model;
    gboolean remote;
} assess_options;

static bool choose_format(const command_line *line, const char *given,
                          pb_assess_parameters *parameters, ferrule_error *error)
{
    static const char *const names[] = {
        [PRESENT_JSON] = "json", [PRESENT_TEXT] = "text", [PRESENT_HTML] = "html", NULL};
    uint32_t from_one;
    if (!config_read_choice(names, "--format",
                            given        ? given
                            : line->json ? "json"
                                         : "text",
                            &from_one, error))
        return false;
    parameters->format = from_one - 1;
    return true;
}

static void add_device(pb_assess_parameters *parameters, const assess_options *options)
{
    if (!options->vendor && !options->model && !options->cpe && !options->text)
        return;
    pb_assess_device *item = pb_assess_device_new();
    message_set_text(&item->vendor, options->vendor ? options->vendor : "");
    message_set_text(&item->model, options->model ? options->model : "");
    message_set_text(&item->firmware, options->firmware ? options->firmware : "");
    message_set_text(&item->cpe, options->cpe ? options->cpe : "");
    message_set_text(&item->text, options->text ? options->text : "");
    MESSAGE_APPEND(parameters, devices, item);
}

static bool add_file(pb_job_request *request, const char *path, ferrule_error *error)
{
    bool is_piped = strcmp(path, "-") == 0;
    g_autoptr(secret_bytes) content =
        file_read(is_piped ? "/dev/stdin" : path, INPUT_MAX_BYTES, error);
    if (!content)
        return error_set(error, error->status,
                         "%s; a device is named with --vendor and --model, or --text",
                         error->message);
    g_autofree char *base = g_path_get_basename(is_piped ? "standard input" : path);
    g_autofree char *name = command_printable(base);
    job_request_add(request, name, bytes_of_array(content));
    return true;
}

static pb_job_result *answer_here(const command_line *line, const assess_options *options,
                                  const pb_job_request *request, ferrule_error *error)
{
    g_autofree char *folder = store_folder(line->directory);
    g_autoptr(assessor) expert = assessor_open(folder, options->weakness_model, error);
    g_autoptr(pb_job_result) result = pb_job_result_new();
    return expert && assess_answer(expert, request, result, error) ? g_steal_pointer(&result)
                                                                   : NULL;
}

static bool assess(command_line *line, void *context, ferrule_error *error)
{
    const assess_options *options = context;
    g_autoptr(pb_assess_parameters) parameters = pb_assess_parameters_new();
    add_device(parameters, options);
    if (parameters->n_devices == 0 && (!line->operands || options->firmware))
        return error_set(
            error, FERRULE_INVALID,
            "name a device with --vendor and --model, --cpe or --text, or give a file of them");
    if (options->remote && options->weakness_model)
        return error_set(error, FERRULE_INVALID,
                         "vulnd uses its own model; leave out --weakness-model or --remote");
    if (!choose_format(line, options->format, parameters, error))
        return false;
    g_autoptr(pb_job_request) request = job_request_new(assess_job.name, parameters);
    for (char **path = line->operands; path && *path; path++)
        if (!add_file(request, *path, error))
            return false;
    g_autoptr(pb_job_result) result = options->remote
                                          ? job_run(line->directory, "vulnd", request, error)
                                          : answer_here(line, options, request, error);
    if (!result)
        return false;
    line->findings = result->findings > 0;
    return fwrite(result->content.data, 1, result->content.len, stdout) == result->content.len ||
           file_fail(error, "write", "the output");
}

int main(int argc, char **argv)
{
    assess_options options = {0};
    const GOptionEntry entries[] = {
        {"vendor", 0, 0, G_OPTION_ARG_STRING, &options.vendor, "Who makes the device", "NAME"},
        {"model", 0, 0, G_OPTION_ARG_STRING, &options.model, "Its model", "NAME"},
        {"firmware", 0, 0, G_OPTION_ARG_STRING, &options.firmware, "Its firmware's version",
         "VERSION"},
        {"cpe", 0, 0, G_OPTION_ARG_STRING, &options.cpe, "Those three, as a CPE", "CPE"},
        {"text", 0, 0, G_OPTION_ARG_STRING, &options.text, "A description in any words", "TEXT"},
        {"format", 0, 0, G_OPTION_ARG_STRING, &options.format,
         "text (default), json, or html: one page that needs nothing else", "FORM"},
        {"weakness-model", 0, 0, G_OPTION_ARG_FILENAME, &options.weakness_model,
         "For predictions (default: the deployment's)", "MODEL"},
        {"remote", 0, 0, G_OPTION_ARG_NONE, &options.remote, "Have the deployment's vulnd do it",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule assess", "[FILE...]",
        "Report a device's known CVEs, likely weaknesses, attack patterns and mitigations. A FILE "
        "lists\n"
        "devices: an inventory table, nmap's XML, or CycloneDX. Exits with 1 if any has known "
        "CVEs.",
        "ferrule assess --vendor Siemens --model 'SIMATIC S7-1200' --firmware 4.1", entries};
    return command_run(&syntax, argc, argv, assess, &options);
}
