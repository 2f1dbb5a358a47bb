/* A malware model: its trees, the features that they read, and its measured false alarms. */
#ifndef MALXD_MODEL_H
#define MALXD_MODEL_H

#include "common/io/report/progress.h"
#include "common/ml/ensemble.h"
#include "services/malxd/features/schema.h"

enum { DIGEST_TEXT_SIZE = 65 };
enum { BAND_LOW, BAND_MODERATE, BAND_ELEVATED, BAND_HIGH, BAND_COUNT };

typedef struct {
    const char *name;
    double start;
} score_band;

extern const score_band score_bands[BAND_COUNT];

/* `high` replaces the start of the highest band, unless it is 0. */
size_t band_of(double score, double high);

/* How many of some clean files scored in each band or above it. */
typedef struct {
    size_t reached[BAND_COUNT]; /* the first is all of them; 0 if nothing was measured */
    const char *files;          /* what they were */
} false_alarms;

typedef struct {
    ensemble *trees;
    schema *columns;
    false_alarms alarms;
    char sha256[DIGEST_TEXT_SIZE];
} malware_model;

/* `name` stands for it in messages. */
MUST_CHECK malware_model *model_parse(bytes content, const char *name, ferrule_error *error);
MUST_CHECK malware_model *model_load(const char *path, ferrule_error *error);
void model_free(malware_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(malware_model, model_free)

/* What `ferrule malware train` keeps in an XGBoost model's attributes, as JSON text. */
#define MODEL_ATTRIBUTE "ferrule"
#define MODEL_FORMAT "ferrule-malware-model/1"

/* Where a deployment keeps its model. Free the path with g_free. */
char *model_default_path(const char *directory);

/* These put a model at `path`, whole or not at all, if it can score PE files. `url` may be NULL. */
MUST_CHECK bool model_import(const char *source, const char *path, ferrule_error *error);
MUST_CHECK bool model_pull(const char *name, const char *url, const char *path, progress *bar,
                           ferrule_error *error);

#define MODEL_OFFICIAL_NAME "ember2024"
#define MODEL_OFFICIAL_SHA256 "af4ec038685797c586142d177965fe451cac96f424f631aeb66f8d116c161d07"

/* Where in an extracted vector each of the model's features is. Free it with g_free. */
MUST_CHECK size_t *model_locate_in_files(const malware_model *model, ferrule_error *error);

void digest_text(bytes content, char text[DIGEST_TEXT_SIZE]);

#endif
