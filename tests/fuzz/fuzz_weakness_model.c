#include "services/vulnd/weakness/train.h"
#include "tests/fuzz/splice.h"

static GByteArray *sample_file(void)
{
    const labelled_text texts[] = {{"a stack overflow", {"CWE-787"}, 1},
                                   {"a heap overflow", {"CWE-787"}, 1},
                                   {"stored script", {"CWE-79"}, 1},
                                   {"a reflected script", {"CWE-79"}, 1}};
    g_autoptr(catalogue) weaknesses = catalogue_new();
    training_plan plan = {.kind = KIND_LINEAR, .classes = {.least_texts = 1}};
    g_autoptr(weakness_model) model =
        weakness_train(texts, G_N_ELEMENTS(texts), weaknesses, &plan, NULL);
    return weakness_model_pack(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static GByteArray *sample;
    sample = sample ? sample : sample_file();
    g_auto(spliced) file = splice_sample(bytes_of_array(sample), &(bytes_reader){{data, size}});
    g_autoptr(weakness_model) model = weakness_model_parse(bytes_of_spliced(file), "in", NULL);
    if (!model)
        return 0;
    prediction made;
    g_autoptr(GString) out = g_string_new(NULL);
    weakness_model_predict(model, &(const char *){"a stack script"}, 1, 0.9, &made);
    prediction_append_json(model, &made, 0.9, out);
    g_autoptr(json_t) parsed = json_loads(out->str, 0, NULL);
    g_assert_nonnull(parsed);
    return 0;
}
