#include "services/vulnd/assess/job.h"

#include "services/vulnd/assess/present.h"
#include "services/vulnd/data/json_fields.h"

typedef struct {
    char *data, *model;
} assess_settings;

static bool list_devices(device_list *devices, const pb_assess_parameters *parameters,
                         const pb_job_request *request, ferrule_error *error)
{
    for (size_t index = 0; index < parameters->n_devices; index++) {
        const pb_assess_device *given = parameters->devices[index];
        device item = {given->name, given->vendor, given->model, given->firmware,
                       given->cpe,  given->text,   false};
        if (!device_list_add(devices, item, error))
            return false;
    }
    for (size_t index = 0; index < request->n_files; index++)
        if (!device_list_parse(devices, bytes_of_field(request->files[index]->content),
                               request->files[index]->name, error))
            return false;
    return devices->items->len > 0 ||
           error_set(error, FERRULE_INVALID, "there is nothing to assess; give a device or a file");
}

bool assess_answer(assessor *expert, const pb_job_request *request, pb_job_result *result,
                   ferrule_error *error)
{
    g_autoptr(pb_assess_parameters) parameters =
        pb_assess_parameters_unpack(bytes_of_field(request->parameters));
    if (!parameters || (unsigned)parameters->format > PRESENT_HTML)
        return error_set(
            error, FERRULE_INVALID,
            "the job's parameters are not this release's AssessParameters; see assess.proto");
    g_autoptr(device_list) devices = device_list_new();
    if (!list_devices(devices, parameters, request, error))
        return false;
    g_autoptr(json_t) assessment = assessor_run(expert, devices, error);
    if (!assessment)
        return false;
    g_autofree char *content = present(assessment, (presentation)parameters->format);
    message_set_bytes(&result->content, bytes_of_text(content));
    result->findings = (uint32_t)json_whole(assessment, "with_cves");
    return true;
}

static void *open_data(const void *given, G_GNUC_UNUSED char **edition, ferrule_error *error)
{
    const assess_settings *settings = given;
    if (settings->data)
        return assessor_open(settings->data, settings->model, error);
    error_format(error, FERRULE_INVALID,
                 "vulnd has no vulnerability data; set assess.data to the folder that 'ferrule "
                 "data sync' fills");
    return NULL;
}

static bool run(G_GNUC_UNUSED const void *settings, void *expert, const pb_job_request *request,
                pb_job_result *result, ferrule_error *error)
{
    return assess_answer(expert, request, result, error);
}

static const config_field fields[] = {
    CONFIG_FIELD(assess_settings, data, CONFIG_PATH, ),
    CONFIG_FIELD(assess_settings, model, CONFIG_PATH, ),
    {0},
};

const job_kind assess_job = {"assess", fields, sizeof(assess_settings), .open = open_data,
                             .run = run};
