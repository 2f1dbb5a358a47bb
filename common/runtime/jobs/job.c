#include "common/runtime/jobs/job.h"

enum { MAX_NAME = 1024, MAX_DEPTH = 64 };

pb_job_request *job_request_new(const char *kind, const void *parameters)
{
    pb_job_request *request = pb_job_request_new();
    g_autoptr(GByteArray) packed = message_pack(parameters);
    message_set_text(&request->kind, kind);
    message_set_bytes(&request->parameters, bytes_of_array(packed));
    return request;
}

void job_request_add(pb_job_request *request, const char *name, bytes content)
{
    pb_job_file *file = pb_job_file_new();
    message_set_text(&file->name, name);
    message_set_bytes(&file->content, content);
    MESSAGE_APPEND(request, files, file);
}

bool job_name_is_valid(const char *name)
{
    if (!*name || strlen(name) > MAX_NAME || !g_utf8_validate(name, -1, NULL))
        return false;
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    return g_strv_length(parts) <= MAX_DEPTH && !g_strv_contains((const char **)parts, "") &&
           !g_strv_contains((const char **)parts, "..");
}
