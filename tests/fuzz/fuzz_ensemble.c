/* Whatever model loads can be scored, explained and coded. */
#include <float.h>

#include "services/malxd/explain/solver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(ensemble) model = ensemble_parse((bytes){data, size}, NULL);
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
