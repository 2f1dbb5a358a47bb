#include "services/malxd/scan.h"

#include "services/malxd/features/strings.h"

enum { DEFAULT_TOP = 5 };

struct scanner {
    const malware_model *model;
    size_t *positions;
    string_scanner *strings;
};

scanner *scanner_new(const malware_model *model, ferrule_error *error)
{
    size_t *positions = model_locate_in_files(model, error);
    if (!positions)
        return NULL;
    return g_memdup2(&(scanner){model, positions, string_scanner_new()}, sizeof(scanner));
}

void scanner_free(scanner *reader)
{
    if (!reader)
        return;
    string_scanner_free(reader->strings);
    g_free(reader->positions);
    g_free(reader);
}

bool scanner_read(const scanner *reader, bytes file, float *row, ferrule_error *error)
{
    g_auto(pe_file) pe;
    if (pe_parse(file, &pe) != PE_PARSED)
        return error_set(error, FERRULE_INVALID,
                         "the file is not a readable PE file: %s; for a table, add --row",
                         pe.damage);
    float vector[EMBER_WIDTH];
    ember_from_file(reader->strings, &pe, vector);
    schema_gather(vector, reader->positions, reader->model->columns->count, row);
    return true;
}

static bool looks_packed(const pe_file *pe, const float *vector)
{
    enum { MOST_ENTROPY = EMBER_SECTIONS + 5 };
    static const char *const marks[] = {".ndata",   ".wixburn", "UPX",     ".aspack", ".vmp",
                                        ".themida", ".MPRESS",  ".enigma", ".petite"};
    for (size_t index = 0; index < pe->section_count; index++)
        for (size_t mark = 0; mark < G_N_ELEMENTS(marks); mark++)
            if (memcmp(pe->sections[index].name, marks[mark], strlen(marks[mark])) == 0)
                return true;
    bool mostly_compressed = vector[EMBER_ENTROPY] > 7 && vector[MOST_ENTROPY] > 7.2;
    return mostly_compressed || pe->warnings[PE_PACKER_IMPORTS];
}

static json_t *list_notes(const pe_file *pe, const float *vector)
{
    json_t *notes = json_array();
    if (looks_packed(pe, vector))
        json_array_append_new(notes,
                              json_string("it looks like an installer or a packed program, "
                                          "and such files often score high when they are clean"));
    if (pe->signatures.unreadable || (pe->directories[4].size && !pe->signatures.count))
        json_array_append_new(notes, json_string("its signature is unreadable"));
    else if (pe->signatures.count)
        json_array_append_new(notes, json_string("it has a signature, which was not verified"));
    return notes;
}

static json_t *value_of(const schema_feature *subject, float value)
{
    feature_domain domain = subject->domain;
    bool is_flag = domain.whole && domain.least == 0 && domain.most == 1;
    return is_flag ? json_boolean(value != 0) : json_real(value);
}

/* Adds the features that moved the margin most, and what the others add up to. */
static void add_drivers(json_t *verdict, const malware_model *model, const float *row,
                        const pb_malware_query *query)
{
    size_t width = model->columns->count;
    g_autofree double *shares = g_new(double, width);
    double base = (query->shapley ? ensemble_shapley_contributions
                                  : ensemble_path_contributions)(model->trees, row, shares);
    json_t *drivers = json_array();
    for (size_t left = query->top ? query->top : DEFAULT_TOP; left > 0; left--) {
        size_t best = 0;
        double largest = 0;
        for (size_t index = 0; index < width; index++) {
            if (fabs(shares[index]) > largest) {
                best = index;
                largest = fabs(shares[index]);
            }
        }
        if (largest == 0)
            break;
        const schema_feature *driver = &model->columns->features[best];
        json_array_append_new(
            drivers, json_pack("{ss ss so sf}", "feature", driver->name, "words", driver->words,
                               "value", value_of(driver, row[best]), "contribution", shares[best]));
        shares[best] = 0;
    }
    double others = 0;
    for (size_t index = 0; index < width; index++)
        others += shares[index];
    json_object_set_new(verdict, "base", json_real(base));
    json_object_set_new(verdict, "drivers", drivers);
    json_object_set_new(verdict, "other_contributions", json_real(others));
}

/* The share of clean files that reached the band, if that was measured for these bands. */
static json_t *false_alarm_rate(const false_alarms *alarms, size_t band, double high)
{
    bool moved = band == BAND_HIGH && high > 0 && high != score_bands[BAND_HIGH].start;
    if (band == BAND_LOW || moved || alarms->reached[BAND_LOW] == 0)
        return json_null();
    return json_real((double)alarms->reached[band] / (double)alarms->reached[BAND_LOW]);
}

static json_t *judge_parsed(const scanner *reader, const pe_file *pe, const pb_malware_query *query)
{
    const malware_model *model = reader->model;
    float vector[EMBER_WIDTH];
    g_autofree float *row = g_new(float, model->columns->count);
    ember_from_file(reader->strings, pe, vector);
    schema_gather(vector, reader->positions, model->columns->count, row);
    double margin = ensemble_margin(model->trees, row), score = ensemble_probability(margin);
    size_t band = band_of(score, query->high);
    json_t *verdict =
        json_pack("{ss ss* sf ss so so sf}", "status", pe->damage ? "malformed" : "scored",
                  "reason", pe->damage, "score", score, "band", score_bands[band].name,
                  "false_alarm_rate", false_alarm_rate(&model->alarms, band, query->high), "notes",
                  list_notes(pe, vector), "margin", margin);
    add_drivers(verdict, model, row, query);
    json_object_set_new(verdict, "model", json_string(model->sha256));
    return verdict;
}

json_t *scanner_judge(const scanner *reader, bytes file, const pb_malware_query *query)
{
    g_auto(pe_file) pe;
    pe_outcome outcome = pe_parse(file, &pe);
    json_t *verdict =
        outcome == PE_PARSED
            ? judge_parsed(reader, &pe, query)
            : verdict_unscored(outcome == PE_OTHER ? "not_pe" : "malformed", pe.damage);
    char sha256[DIGEST_TEXT_SIZE];
    digest_text(file, sha256);
    json_object_set_new(verdict, "sha256", json_string(sha256));
    return verdict;
}

json_t *verdict_unscored(const char *status, const char *reason)
{
    g_autofree char *text = g_utf8_make_valid(reason, -1);
    return json_pack("{ss ss sn}", "status", status, "reason", text, "score");
}

bool verdict_has(const json_t *verdict, const char *key, const char *text)
{
    return g_strcmp0(json_string_value(json_object_get(verdict, key)), text) == 0;
}

bool verdict_needs_attention(const json_t *verdict)
{
    return !json_is_true(json_object_get(verdict, "allowed")) &&
           (verdict_has(verdict, "status", "malformed") ||
            verdict_has(verdict, "band", score_bands[BAND_HIGH].name));
}
