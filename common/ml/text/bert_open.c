#include "common/ml/text/bert_private.h"
#include "common/sdk/member/file.h"
#include "common/sdk/member/json.h"

enum { LARGEST_SETTINGS = 1 << 20, LARGEST_VOCABULARY = 16 << 20 };

void bert_free(bert *model)
{
    if (!model)
        return;
    g_free(model->tuned);
    g_free(model->layers);
    safetensors_free(model->file);
    wordpiece_free(model->tokeniser);
    g_free(model);
}

static json_t *read_settings(const char *path, ferrule_error *error)
{
    g_autoptr(secret_bytes) content = file_read(path, LARGEST_SETTINGS, error);
    if (!content)
        return NULL;
    bytes text = bytes_unmarked(bytes_of_array(content));
    json_error_t failure;
    json_t *settings = json_loadb((const char *)text.data, text.size,
                                  JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &failure);
    if (!settings)
        error_format(error, FERRULE_INVALID, "cannot read %s: %s; give a BERT model's folder", path,
                     failure.text);
    return settings;
}

static bool is_plain_bert(const json_t *config, const char *path, ferrule_error *error)
{
    static const char *const expected[][2] = {
        {"model_type", "bert"}, {"hidden_act", "gelu"}, {"position_embedding_type", "absolute"}};
    for (size_t index = 0; index < G_N_ELEMENTS(expected); index++) {
        const char *found = json_string_value(json_object_get(config, expected[index][0]));
        if (found && strcmp(found, expected[index][1]) != 0)
            return error_set(error, FERRULE_INVALID, "%s: %s is \"%s\"; give a model with \"%s\"",
                             path, expected[index][0], found, expected[index][1]);
    }
    return true;
}

static bool read_config(bert *model, const char *folder, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(folder, "config.json", NULL);
    g_autoptr(json_t) config = read_settings(path, error);
    if (!config || !is_plain_bert(config, path, error))
        return false;
    const struct {
        const char *key;
        size_t *target;
        double least, most;
    } sizes[] = {
        {"hidden_size", &model->width, 1, 8192},
        {"intermediate_size", &model->inner_width, 1, 65536},
        {"num_attention_heads", &model->heads, 1, 256},
        {"num_hidden_layers", &model->layer_count, 1, 256},
        {"max_position_embeddings", &model->positions, 3, 8192},
        {"vocab_size", &model->vocabulary, 1, 1e6},
        {"type_vocab_size", &model->segments, 1, 256},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(sizes); index++) {
        double size = json_number_value(json_object_get(config, sizes[index].key));
        if (size < sizes[index].least || size > sizes[index].most)
            return error_set(error, FERRULE_INVALID, "%s: %s must be from %.0f to %.0f", path,
                             sizes[index].key, sizes[index].least, sizes[index].most);
        *sizes[index].target = (size_t)size;
    }
    double epsilon = json_number_value(json_object_get(config, "layer_norm_eps"));
    model->epsilon = epsilon > 0 && epsilon < 1 ? (float)epsilon : 1e-12F;
    return model->width % model->heads == 0 ||
           error_set(error, FERRULE_INVALID,
                     "%s: hidden_size must be a multiple of num_attention_heads", path);
}

static bool setting(const json_t *settings, const char *key, bool otherwise)
{
    const json_t *value = json_object_get(settings, key);
    return json_is_boolean(value) ? json_is_true(value) : otherwise;
}

static bool read_tokeniser(bert *model, const char *folder, ferrule_error *error)
{
    g_autofree char *settings_path = g_build_filename(folder, "tokenizer_config.json", NULL),
                    *path = g_build_filename(folder, "vocab.txt", NULL);
    g_autoptr(json_t) settings = g_file_test(settings_path, G_FILE_TEST_EXISTS)
                                     ? read_settings(settings_path, error)
                                     : json_object();
    g_autoptr(secret_bytes) lines = settings ? file_read(path, LARGEST_VOCABULARY, error) : NULL;
    if (!lines)
        return false;
    bool lower_case = setting(settings, "do_lower_case", true);
    wordpiece_options options = {lower_case, setting(settings, "strip_accents", lower_case),
                                 setting(settings, "tokenize_chinese_chars", true)};
    model->tokeniser = wordpiece_new(bytes_of_array(lines), path, options, error);
    return model->tokeniser &&
           (wordpiece_count(model->tokeniser) <= model->vocabulary ||
            error_set(error, FERRULE_INVALID,
                      "%s has more pieces than the model; give the model's own vocabulary", path));
}

/* Takes tensors whose names start with `scope`. It keeps the first error, so check once. */
typedef struct {
    bert *model;
    char scope[64];
    bool failed;
    ferrule_error *error;
} loader;

static const float *take(loader *from, const char *part, const char *leaf, size_t rows,
                         size_t columns)
{
    g_autofree char *name = g_strconcat(from->scope, part, ".", leaf, NULL);
    const float *values =
        from->failed ? NULL
                     : safetensors_floats(from->model->file, name, rows, columns, from->error);
    from->failed = !values;
    return values;
}

static bert_linear take_linear(loader *from, const char *part, size_t inputs, size_t outputs)
{
    const float *weights = take(from, part, "weight", outputs, inputs);
    return (bert_linear){weights, take(from, part, "bias", outputs, 0), inputs, outputs};
}

/* Models that began in TensorFlow have other names for these. */
static bert_norm take_norm(loader *from, const char *part)
{
    g_autofree char *gamma = g_strconcat(from->scope, part, ".gamma", NULL);
    bool old = safetensors_has(from->model->file, gamma);
    const float *gain = take(from, part, old ? "gamma" : "weight", from->model->width, 0);
    return (bert_norm){gain, take(from, part, old ? "beta" : "bias", from->model->width, 0)};
}

static void take_layer(loader *from, bert_layer *layer)
{
    size_t width = from->model->width, inner_width = from->model->inner_width;
    layer->query = take_linear(from, "attention.self.query", width, width);
    layer->key = take_linear(from, "attention.self.key", width, width);
    layer->value = take_linear(from, "attention.self.value", width, width);
    layer->merge = take_linear(from, "attention.output.dense", width, width);
    layer->after_attention = take_norm(from, "attention.output.LayerNorm");
    layer->expand = take_linear(from, "intermediate.dense", width, inner_width);
    layer->contract = take_linear(from, "output.dense", inner_width, width);
    layer->after_feed_forward = take_norm(from, "output.LayerNorm");
}

/* The decoder is usually tied to the pieces' vectors, and then not stored. */
static void take_head(loader *from)
{
    bert *model = from->model;
    g_strlcpy(from->scope, "cls.predictions", sizeof from->scope);
    model->head.transform = take_linear(from, ".transform.dense", model->width, model->width);
    model->head.norm = take_norm(from, ".transform.LayerNorm");
    const float *weights = safetensors_has(model->file, "cls.predictions.decoder.weight")
                               ? take(from, ".decoder", "weight", model->vocabulary, model->width)
                               : model->piece_vectors;
    const char *owner = safetensors_has(model->file, "cls.predictions.bias") ? "" : ".decoder";
    model->head.decoder = (bert_linear){weights, take(from, owner, "bias", model->vocabulary, 0),
                                        model->width, model->vocabulary};
}

static bool read_weights(bert *model, const char *folder, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(folder, "model.safetensors", NULL);
    model->file = safetensors_open(path, error);
    if (!model->file)
        return false;
    const char *root =
        safetensors_has(model->file, "embeddings.word_embeddings.weight") ? "" : "bert.";
    loader from = {.model = model, .error = error};
    size_t width = model->width;
    g_snprintf(from.scope, sizeof from.scope, "%sembeddings.", root);
    model->piece_vectors = take(&from, "word_embeddings", "weight", model->vocabulary, width);
    model->position_vectors = take(&from, "position_embeddings", "weight", model->positions, width);
    model->segment_vectors = take(&from, "token_type_embeddings", "weight", model->segments, width);
    model->after_embedding = take_norm(&from, "LayerNorm");
    model->layers = g_new0(bert_layer, model->layer_count);
    for (size_t index = 0; index < model->layer_count; index++) {
        g_snprintf(from.scope, sizeof from.scope, "%sencoder.layer.%zu.", root, index);
        take_layer(&from, &model->layers[index]);
    }
    if (safetensors_has(model->file, "cls.predictions.transform.dense.weight"))
        take_head(&from);
    return !from.failed;
}

bert *bert_open(const char *folder, ferrule_error *error)
{
    g_autoptr(bert) model = g_new0(bert, 1);
    bool whole = read_config(model, folder, error) && read_tokeniser(model, folder, error) &&
                 read_weights(model, folder, error);
    return whole ? g_steal_pointer(&model) : NULL;
}
