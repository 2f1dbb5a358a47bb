#include "services/vulnd/llm/backend/cache.h"

#define FORMAT "ferrule-reply/1"

char *llm_cache_path(const char *folder, const char *url, const char *body)
{
    g_autofree char *request = g_strconcat(url, "\n", body, NULL);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, request, -1);
    return g_build_filename(folder, name, NULL);
}

json_t *llm_cache_get(const char *path)
{
    g_autoptr(json_t) document = json_load_file(path, 0, NULL);
    if (g_strcmp0(json_string_value(json_object_get(document, "format")), FORMAT) != 0)
        return NULL;
    return json_incref(json_object_get(document, "content"));
}

/* Not synced: a file that a power cut damages is only a miss. */
bool llm_cache_put(const char *path, json_t *content, ferrule_error *error)
{
    g_autoptr(json_t) document = json_pack("{ss sO}", "format", FORMAT, "content", content);
    g_autofree char *text = json_dumps(document, JSON_COMPACT);
    g_autoptr(GError) failure = NULL;
    return g_file_set_contents_full(
               path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
               0600, &failure) ||
           error_set(error, FERRULE_SYSTEM,
                     "cannot keep a reply: %s; free some space, or give --no-cache",
                     failure->message);
}
