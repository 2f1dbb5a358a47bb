#include "services/malxd/model/model.h"

#include <float.h>
#include <openssl/evp.h>
#include <sodium.h>

const score_band score_bands[BAND_COUNT] = {
    {"low", 0}, {"moderate", 0.5}, {"elevated", 0.8}, {"high", 0.9}};

/* tests/system/test_malware_corpus.py measures these again. */
static const false_alarms official_alarms = {{961, 157, 48, 16}, "clean files from Debian"};

size_t band_of(double score, double high)
{
    if (score >= (high > 0 ? high : score_bands[BAND_HIGH].start))
        return BAND_HIGH;
    size_t band = BAND_ELEVATED;
    while (band > BAND_LOW && score < score_bands[band].start)
        band--;
    return band;
}

void digest_text(bytes content, char text[DIGEST_TEXT_SIZE])
{
    uint8_t digest[DIGEST_TEXT_SIZE / 2];
    if (!EVP_Digest(content.data, content.size, digest, NULL, EVP_sha256(), NULL))
        g_error("OpenSSL has no SHA-256");
    sodium_bin2hex(text, DIGEST_TEXT_SIZE, digest, sizeof digest);
}

void model_free(malware_model *model)
{
    if (!model)
        return;
    ensemble_free(model->trees);
    schema_free(model->columns);
    g_free(model);
}

static bool read_training_notes(malware_model *model, const char *name, ferrule_error *error)
{
    const char *text =
        json_string_value(json_object_get(model->trees->attributes, MODEL_ATTRIBUTE));
    g_autoptr(json_t) notes =
        text ? json_document_parse(bytes_of_text(text), name, MODEL_FORMAT, error) : NULL;
    if (!notes)
        return !text;
    model->alarms.files = "clean rows held out of training";
    for (size_t band = 0; band < BAND_COUNT; band++)
        model->alarms.reached[band] = (size_t)json_integer_value(
            json_array_get(json_object_get(notes, "clean_reaching_band"), band));
    for (size_t index = 0; index < model->columns->count; index++) {
        double least, most;
        int whole;
        if (json_unpack(json_array_get(json_object_get(notes, "domains"), index), "[FFb]", &least,
                        &most, &whole) == 0 &&
            -FLT_MAX <= least && least <= most && most <= FLT_MAX)
            model->columns->features[index].domain =
                (feature_domain){least, most, whole, FEATURE_FREE};
    }
    return true;
}

malware_model *model_parse(bytes content, const char *name, ferrule_error *error)
{
    g_autoptr(malware_model) model = g_new0(malware_model, 1);
    ferrule_error fault = {.message = "it has several classes; train one with binary:logistic"};
    model->trees = ensemble_parse(content, &fault);
    if (!model->trees || model->trees->classes) {
        error_format(error, FERRULE_INVALID, "cannot use the model %s: %s", name, fault.message);
        return NULL;
    }
    model->columns = model->trees->names
                         ? schema_new_named((const char *const *)model->trees->names)
                         : schema_new_unnamed(model->trees->width);
    digest_text(content, model->sha256);
    if (strcmp(model->sha256, MODEL_OFFICIAL_SHA256) == 0)
        model->alarms = official_alarms;
    return read_training_notes(model, name, error) ? g_steal_pointer(&model) : NULL;
}

size_t *model_locate_in_files(const malware_model *model, ferrule_error *error)
{
    bool is_whole = !model->trees->names && model->columns->family == SCHEMA_EMBER3;
    g_autoptr(schema) extracted = is_whole ? NULL : schema_new_ember(SCHEMA_EMBER3);
    const schema *source = is_whole ? model->columns : extracted;
    return schema_locate(model->columns, source, "a PE file", error);
}
