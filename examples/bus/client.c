/* Uses Ferrule through its bus. LOGIN is a folder from `ferrule client add`. */
#include <ferrule/v1/assess.pb-c.h>
#include <stdio.h>

#include "ferrule_bus.h"

#define USAGE                                                                                      \
    "usage: client LOGIN alerts | code FILE | malware FILE | assess VENDOR MODEL | group NAME "    \
    "FILTER"

static void show_alert(const Ferrule__V1__Incident *alert)
{
    g_autofree char *kind = g_strescape(alert->kind, NULL),
                    *topic = g_strescape(alert->topic, NULL);
    printf("%s %s '%s' '%s'\n", alert->id, alert->closed_ms ? "closed" : "open", kind, topic);
    fflush(stdout);
}

static int run(bus *link, const char *service, const Ferrule__V1__JobRequest *request)
{
    Ferrule__V1__JobResult *result = bus_run(link, service, request);
    int status = result->findings > 0;
    fwrite(result->content.data, 1, result->content.len, stdout);
    ferrule__v1__job_result__free_unpacked(result, NULL);
    return status;
}

/* With no parameters, a CodeScan or MalwareQuery has its defaults. */
static int scan(bus *link, const char *service, char *kind, const char *path)
{
    g_autofree char *name = g_path_get_basename(path), *content = NULL;
    Ferrule__V1__JobFile file = FERRULE__V1__JOB_FILE__INIT, *files = &file;
    if (!g_file_get_contents(path, &content, &file.content.len, NULL))
        bus_fail("the file cannot be read");
    file.name = name;
    file.content.data = (uint8_t *)content;
    Ferrule__V1__JobRequest request = FERRULE__V1__JOB_REQUEST__INIT;
    request.kind = kind;
    request.files = &files;
    request.n_files = 1;
    return run(link, service, &request);
}

static int assess(bus *link, char *vendor, char *model)
{
    Ferrule__V1__AssessDevice device = FERRULE__V1__ASSESS_DEVICE__INIT, *devices = &device;
    device.vendor = vendor;
    device.model = model;
    Ferrule__V1__AssessParameters parameters = FERRULE__V1__ASSESS_PARAMETERS__INIT;
    parameters.devices = &devices;
    parameters.n_devices = 1;
    Ferrule__V1__JobRequest request = FERRULE__V1__JOB_REQUEST__INIT;
    request.kind = "assess";
    request.parameters = bus_pack(&parameters);
    int status = run(link, "vulnd", &request);
    g_free(request.parameters.data);
    return status;
}

static int set_group(bus *link, char *name, char *filter)
{
    Ferrule__V1__GroupSettings settings = FERRULE__V1__GROUP_SETTINGS__INIT;
    settings.name = name;
    settings.topics = &filter;
    settings.n_topics = 1;
    Ferrule__V1__Change change = FERRULE__V1__CHANGE__INIT, *changes = &change;
    change.kind_case = FERRULE__V1__CHANGE__KIND_SET_GROUP;
    change.set_group = &settings;
    Ferrule__V1__AdminCommand command = FERRULE__V1__ADMIN_COMMAND__INIT;
    command.changes = &changes;
    command.n_changes = 1;
    command.list_groups = 1;
    Ferrule__V1__AdminResult *result = bus_administer(link, command);
    for (size_t i = 0; i < result->n_groups; i++)
        puts(result->groups[i]->settings->name);
    ferrule__v1__admin_result__free_unpacked(result, NULL);
    return 0;
}

static int obey(bus *link, int count, char **words)
{
    if (count == 1 && strcmp(words[0], "alerts") == 0)
        bus_follow_alerts(link, show_alert);
    if (count == 2 && strcmp(words[0], "code") == 0)
        return scan(link, "vulnd", "code", words[1]);
    if (count == 2 && strcmp(words[0], "malware") == 0)
        return scan(link, "malxd", "malware", words[1]);
    if (count == 3 && strcmp(words[0], "assess") == 0)
        return assess(link, words[1], words[2]);
    if (count == 3 && strcmp(words[0], "group") == 0)
        return set_group(link, words[1], words[2]);
    bus_fail(USAGE);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        bus_fail(USAGE);
    bus *link = bus_open(argv[1]);
    int status = obey(link, argc - 2, argv + 2);
    bus_close(link);
    return status;
}
