/* Models on disk, and the one that can be fetched. */
#include "services/malxd/model/model.h"

#include "common/io/http/http.h"
#include "common/sdk/member/file.h"

enum { LARGEST_MODEL = 1 << 30 };

#define OFFICIAL_PLACE "/joyce8/EMBER2024-benchmark-models/resolve/main/EMBER2024_all.model"

char *model_default_path(const char *directory)
{
    return g_build_filename(directory, "models", "malware.model", NULL);
}

malware_model *model_load(const char *path, ferrule_error *error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        error_format(error, FERRULE_INVALID,
                     "there is no model at %s; run: ferrule malware model pull (or with no "
                     "internet: ferrule malware model import FILE)",
                     path);
        return NULL;
    }
    g_autoptr(GByteArray) content = file_read(path, LARGEST_MODEL, error);
    return content ? model_parse(bytes_of_array(content), path, error) : NULL;
}

static bool make_folder_for(const char *path, ferrule_error *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return file_make_directory(folder, error);
}

bool model_import(const char *source, const char *path, ferrule_error *error)
{
    g_autoptr(GByteArray) content = file_read(source, LARGEST_MODEL, error);
    g_autoptr(malware_model) model =
        content ? model_parse(bytes_of_array(content), source, error) : NULL;
    g_autofree size_t *positions = model ? model_locate_in_files(model, error) : NULL;
    return positions && make_folder_for(path, error) &&
           file_write(path, bytes_of_array(content), error);
}

bool model_pull(const char *name, const char *url, const char *path, progress *bar,
                ferrule_error *error)
{
    if (g_ascii_strcasecmp(name, MODEL_OFFICIAL_NAME) != 0)
        return error_set(error, FERRULE_INVALID,
                         "there is no model named \"%s\"; pull " MODEL_OFFICIAL_NAME
                         ", or run: ferrule malware model import FILE",
                         name);
    const char *hub = g_getenv("HF_ENDPOINT");
    g_autofree char *official =
        g_strconcat(hub && *hub ? hub : "https://huggingface.co", OFFICIAL_PLACE, NULL);
    http_request request = {.url = url ? url : official,
                            .max_bytes = LARGEST_MODEL,
                            .bar = bar,
                            .activity = "fetching the model"};
    if (!make_folder_for(path, error))
        return false;
    return http_download(&request, path, MODEL_OFFICIAL_SHA256, error) ||
           error_set(error, error->status,
                     "%s; or copy the model here, and run: ferrule malware model import FILE",
                     error->message);
}
