#include "services/malxd/cli/remote.h"

#include "common/runtime/command.h"

char *remote_submit(job_client *client, const pb_malware_query *query, const char *path,
                    bytes content, ferrule_error *error)
{
    g_autoptr(pb_job_request) request = job_request_new("malware", query);
    if (path) {
        g_autofree char *base = g_path_get_basename(path), *name = command_printable(base);
        job_request_add(request, job_name_is_valid(name) ? name : "file", content);
    }
    return job_submit(client, request, error);
}

json_t *remote_await(job_client *client, const char *id, ferrule_error *error)
{
    g_autoptr(pb_job_result) result = job_await(client, id, error);
    if (!result)
        return NULL;
    g_autoptr(json_t) reply =
        json_loadb((const char *)result->content.data, result->content.len, 0, NULL);
    if (json_object_set_new(reply, "cached", json_boolean(result->cached)) != 0) {
        error_format(error, FERRULE_SYSTEM, "malxd's answer is unreadable; check its version");
        return NULL;
    }
    return g_steal_pointer(&reply);
}
