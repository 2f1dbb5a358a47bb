/* Whatever model loads can be scored, explained and coded. */
#include <float.h>

#include "common/ml/ubjson.h"
#include "services/malxd/explain/solver.h"
#include "tests/fuzz/splice.h"

static const char lightgbm[] = "tree\n"
                               "max_feature_idx=3\n"
                               "objective=binary sigmoid:1\n"
                               "Tree=0\n"
                               "split_feature=0 3 1\n"
                               "threshold=0.5 0 2\n"
                               "decision_type=2 1 10\n"
                               "left_child=1 -1 -3\n"
                               "right_child=2 -2 -4\n"
                               "leaf_value=1 -1 0.5 2\n"
                               "leaf_count=1 2 3 4\n"
                               "cat_boundaries=0 1\n"
                               "cat_threshold=10\n"
                               "end of trees\n";

/* That model as LightGBM's text, as XGBoost's UBJSON, or as its JSON. */
static GByteArray *sample_in(unsigned form)
{
    if (form == 0)
        return buffer_copy(bytes_of_text(lightgbm));
    g_autoptr(ensemble) model = ensemble_parse(bytes_of_text(lightgbm), NULL);
    g_autoptr(GByteArray) binary = ensemble_to_xgboost(model);
    if (form == 1)
        return g_steal_pointer(&binary);
    g_autoptr(json_t) root = ubjson_parse(bytes_of_array(binary));
    g_autofree char *text = json_dumps(root, JSON_COMPACT);
    return buffer_copy(bytes_of_text(text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static GByteArray *samples[3];
    bytes_reader edits = {{data, size}};
    unsigned form = bytes_read_u8(&edits) % G_N_ELEMENTS(samples);
    samples[form] = samples[form] ? samples[form] : sample_in(form);
    g_auto(spliced) file = splice_sample(bytes_of_array(samples[form]), &edits);
    g_autoptr(ensemble) model = ensemble_parse(bytes_of_spliced(file), NULL);
    g_assert_true(model || splice_changed(file, bytes_of_array(samples[form])));
    if (!model || model->width > 100)
        return 0;
    float row[100] = {1, NAN, -1, 3};
    double shares[100];
    feature_domain domains[100];
    ensemble_shapley_contributions(model, row, shares);
    for (size_t index = 0; index < model->width; index++)
        domains[index] = isnan(row[index]) ? (feature_domain){NAN, NAN}
                                           : (feature_domain){-FLT_MAX, FLT_MAX, index % 2};
    g_autoptr(space) domain = space_new(model, domains, NULL);
    if (domain) {
        g_autofree cell *point = space_locate(domain, row);
        double margin = (double)space_margin(domain, point) / SPACE_UNIT;
        g_assert_cmpfloat_with_epsilon(margin, ensemble_margin(model, row), 1e-6);
    }
    return 0;
}
