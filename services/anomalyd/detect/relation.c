#include "services/anomalyd/detect/relation.h"

/* A straight line is fitted through the two fields. It counts as a relation only if their changes
 * agree as well as their levels, because any two signals that drift for a while are correlated. */

enum { SMOOTHING = 8, PATIENCE = 1000 /* readings after which a broken relation is learnt anew */ };

static void follow_moments(co_moments *moments, double x, double y, double rate)
{
    moments->xx += (x * x - moments->xx) * rate;
    moments->yy += (y * y - moments->yy) * rate;
    moments->xy += (x * y - moments->xy) * rate;
}

static bool explains(const co_moments *moments, double share)
{
    return square(moments->xy) > share * moments->xx * moments->yy && moments->xx > 0;
}

static void learn(relation *pair, const profile *x, const profile *y)
{
    double rate = 1 / MIN(pair->count + 1, PROFILE_MEMORY);
    pair->count++;
    pair->mean_x += (profile_at(x, 0) - pair->mean_x) * rate;
    pair->mean_y += (profile_at(y, 0) - pair->mean_y) * rate;
    follow_moments(&pair->levels, profile_at(x, 0) - pair->mean_x, profile_at(y, 0) - pair->mean_y,
                   rate);
    follow_moments(&pair->changes, profile_at(x, 0) - profile_at(x, -16),
                   profile_at(y, 0) - profile_at(y, -16), rate);
}

/* The line is trusted less far from where it was fitted. */
static double miss_of(const relation *pair, const profile *x, const profile *y)
{
    double slope = pair->levels.xy / pair->levels.xx;
    double implied = slope * (profile_at(x, 0) - pair->mean_x);
    double scatter = sqrt(MAX(pair->levels.yy - slope * pair->levels.xy, 0));
    double limit = 5 * scatter + 0.15 * (fabs(implied) + sqrt(pair->levels.yy)) + profile_grain(y);
    return MIN(fabs(profile_at(y, 0) - pair->mean_y - implied) / limit, 2);
}

bool relation_judge(relation *pair, const profile *x, const profile *y, uint32_t learn_readings,
                    bool trusted)
{
    bool related = pair->count >= learn_readings / 2.0 &&
                   MIN(x->count, y->count) > learn_readings && explains(&pair->levels, 0.95) &&
                   explains(&pair->changes, 0.8);
    double miss = related ? miss_of(pair, x, y) : 0;
    follow(&pair->miss, miss, pair->broken > 0 ? 4 * SMOOTHING : SMOOTHING);
    pair->broken = pair->miss > (pair->broken > 0 ? 0.4 : 1) ? pair->broken + 1 : 0;
    if (pair->broken > PATIENCE)
        *pair = (relation){0};
    if (trusted && pair->broken == 0 && miss < 1)
        learn(pair, x, y);
    return pair->broken > 0;
}
