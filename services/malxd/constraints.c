#include "services/malxd/question.h"

#include <float.h>

#include "common/io/cell.h"

enum { MOST_REGIONS = 1000, MOST_DEPTH = 10000, MOST_SECONDS = 7 * 24 * 3600 };

static bool check_probability(double value, const char *option, ferrule_error *error)
{
    return (value >= 0 && value < 1) ||
           error_set(error, FERRULE_INVALID, "%s is a probability; give one between 0 and 1",
                     option);
}

bool question_check(const pb_malware_query *query, ferrule_error *error)
{
    if (query->question > QUESTION(EXPORT_ASP) || query->method > CHANGE_METHOD(WIDEN))
        return error_set(error, FERRULE_INVALID, "the question is of no known kind; upgrade malxd");
    if (!(query->seconds >= 0 && query->seconds <= MOST_SECONDS))
        return error_set(error, FERRULE_INVALID, "--seconds is from 0 to %d", MOST_SECONDS);
    if (query->regions > MOST_REGIONS || query->depth > MOST_DEPTH || query->top > INT32_MAX)
        return error_set(error, FERRULE_INVALID,
                         "no count is negative, --regions is at most %d, and --depth at most %d",
                         MOST_REGIONS, MOST_DEPTH);
    if (query->below && query->tolerance != 0)
        return error_set(error, FERRULE_INVALID, "give --below or --tolerance, and not both");
    return check_probability(query->high, "--high", error) &&
           check_probability(query->threshold, "the threshold or target", error) &&
           check_probability(query->tolerance, "--tolerance", error);
}

static bool *mark(const schema *columns, char *const *patterns, size_t count, ferrule_error *error)
{
    g_autofree bool *marks = g_new0(bool, columns->count);
    for (size_t index = 0; index < count; index++)
        if (!schema_mark(columns, (const char *[]){patterns[index], NULL}, marks, error))
            return NULL;
    return g_steal_pointer(&marks);
}

/* An end of a range: a number, "now" for the file's own value, or nothing. */
static bool read_end(const char *text, const float *now, double *end)
{
    if (*text == '\0')
        return true;
    if (now && strcmp(text, "now") == 0)
        *end = *now;
    else if (!cell_number(text, '.', end))
        return false;
    *end = (float)CLAMP(*end, -FLT_MAX, FLT_MAX);
    return true;
}

static bool narrow_one(const schema_feature *subject, char *const *ends, const float *now,
                       feature_domain *domain, ferrule_error *error)
{
    double least = domain->least, most = domain->most;
    if (!ends[0] || !read_end(ends[0], now, &least) || !read_end(ends[ends[1] ? 1 : 0], now, &most))
        return error_set(error, FERRULE_INVALID,
                         "a range for %s is unreadable; write NAME=LEAST:MOST, where an end is a "
                         "number, empty, or \"now\" for the file's own value",
                         subject->name);
    if (now && (*now < least || *now > most))
        return error_set(error, FERRULE_INVALID,
                         "the file's %s is %.9g, outside the range given; widen the range",
                         subject->name, *now);
    domain->least = fmax(domain->least, domain->whole ? ceil(least) : least);
    domain->most = fmin(domain->most, domain->whole ? floor(most) : most);
    return domain->least <= domain->most ||
           error_set(error, FERRULE_INVALID, "%s has no value in the range given; widen the range",
                     subject->name);
}

static bool narrow(const schema *columns, const char *range, const float *row,
                   feature_domain *domains, ferrule_error *error)
{
    g_auto(GStrv) sides = g_strsplit(range, "=", 2);
    g_auto(GStrv) ends = g_strsplit(sides[0] && sides[1] ? sides[1] : "", ":", 2);
    g_autofree bool *marks = mark(columns, (char *[]){sides[0] ? sides[0] : "="}, 1, error);
    for (size_t index = 0; marks && index < columns->count; index++)
        if (marks[index] && !narrow_one(&columns->features[index], ends, row ? &row[index] : NULL,
                                        &domains[index], error))
            return false;
    return marks;
}

/* A file's own value is always possible, whatever the catalogue or the training rows say. */
static feature_domain including(feature_domain domain, float value)
{
    domain.least = fmin(domain.least, value);
    domain.most = fmax(domain.most, value);
    domain.whole &= value == floorf(value);
    return domain;
}

static bool hold(const schema *columns, const pb_malware_query *query, const float *row,
                 feature_domain *domains, ferrule_error *error)
{
    g_autofree bool *only = mark(columns, query->only, query->n_only, error);
    g_autofree bool *held = only ? mark(columns, query->hold, query->n_hold, error) : NULL;
    g_autofree bool *freed = held ? mark(columns, query->free, query->n_free, error) : NULL;
    for (size_t index = 0; freed && index < columns->count; index++) {
        feature_role role = domains[index].role;
        bool tied = role == FEATURE_TIED && query->question == QUESTION(COUNTERFACTUAL);
        bool movable = freed[index] || ((only[index] || !query->n_only) && !tied);
        if (held[index] || !movable || role == FEATURE_CONSTANT || isnan(row[index]))
            domains[index] = (feature_domain){row[index], row[index], false, role};
    }
    return freed;
}

feature_domain *question_domains(const schema *columns, const pb_malware_query *query,
                                 const float *row, ferrule_error *error)
{
    if (!row && (query->n_only || query->n_hold)) {
        error_format(error, FERRULE_INVALID,
                     "--only and --hold keep features at a file's values; give a file, or use "
                     "--range NAME=VALUE");
        return NULL;
    }
    g_autofree feature_domain *domains = g_new(feature_domain, columns->count);
    for (size_t index = 0; index < columns->count; index++) {
        feature_domain own = columns->features[index].domain;
        domains[index] = row ? including(own, row[index]) : own;
    }
    for (size_t index = 0; index < query->n_ranges; index++)
        if (!narrow(columns, query->ranges[index], row, domains, error))
            return NULL;
    return !row || hold(columns, query, row, domains, error) ? g_steal_pointer(&domains) : NULL;
}
