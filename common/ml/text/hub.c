#include "common/ml/text/hub.h"

#include "common/io/http/http.h"
#include "common/sdk/member/file.h"

#define LARGEST_FILE (UINT64_C(4) << 30)
#define NAME_PART "[A-Za-z0-9][A-Za-z0-9._-]{0,95}"

/* The weights come last, so a folder that has them is whole. */
static const struct {
    const char *name;
    bool optional;
} files[] = {{"config.json", false},
             {"tokenizer_config.json", true},
             {"vocab.txt", false},
             {"model.safetensors", false}};

static bool download(const char *name, const char *folder, ferrule_error *error)
{
    const char *mirror = g_getenv("HF_ENDPOINT");
    g_autoptr(progress) bar = progress_new(stderr);
    for (size_t index = 0; index < G_N_ELEMENTS(files); index++) {
        g_autofree char *url = g_build_path("/", mirror ? mirror : "https://huggingface.co", name,
                                            "resolve/main", files[index].name, NULL);
        g_autofree char *path = g_build_filename(folder, files[index].name, NULL);
        http_request request = {.url = url,
                                .token = g_getenv("HF_TOKEN"),
                                .max_bytes = LARGEST_FILE,
                                .bar = index + 1 == G_N_ELEMENTS(files) ? bar : NULL,
                                .activity = name};
        if (!http_download(&request, path, NULL, error) &&
            !(files[index].optional && request.status == 404))
            return error_set(error, request.status / 100 == 4 ? FERRULE_INVALID : error->status,
                             "cannot get the model %s: %s; name another, or a folder that has "
                             "config.json, vocab.txt and model.safetensors",
                             name, error->message);
    }
    return true;
}

bert *hub_open_bert(const char *name, ferrule_error *error)
{
    if (g_file_test(name, G_FILE_TEST_IS_DIR))
        return bert_open(name, error);
    if (!g_regex_match_simple("^(" NAME_PART "/)?" NAME_PART "\\z", name, 0, 0)) {
        error_format(error, FERRULE_INVALID,
                     "%s is not a folder; give a model's folder, or its Hugging Face name", name);
        return NULL;
    }
    g_autofree char *folder =
                        g_build_filename(g_get_user_cache_dir(), "ferrule/models", name, NULL),
                    *weights = g_build_filename(folder, "model.safetensors", NULL);
    bool whole = g_file_test(weights, G_FILE_TEST_EXISTS) ||
                 (file_make_directory(folder, error) && download(name, folder, error));
    return whole ? bert_open(folder, error) : NULL;
}
