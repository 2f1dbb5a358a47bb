/* A model that tells from a description which CWE weakness it is of. Not thread-safe. */
#ifndef WEAKNESS_MODEL_H
#define WEAKNESS_MODEL_H

#include "common/sdk/member/json.h"
#include "services/vulnd/weakness/lesson.h"

#define WEAKNESS_MODEL_FILE "weakness.model" /* in the store's folder, where assess looks */
#define WEAKNESS_CONFIDENCE 0.5              /* what an answer needs, by default */

enum { PREDICTION_GUESSES = 3, GUESS_WORDS = 3 };

typedef struct weakness_model weakness_model;

MUST_CHECK weakness_model *weakness_model_load(const char *path, ferrule_error *error);
MUST_CHECK weakness_model *weakness_model_parse(bytes content, const char *name,
                                                ferrule_error *error);
GByteArray *weakness_model_pack(const weakness_model *model);
void weakness_model_free(weakness_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(weakness_model, weakness_model_free)

/* A class, or an ancestor of one. It lasts as long as the model. */
typedef struct {
    const char *id, *name; /* the name is empty if training had no catalogue */
    char *json;            /* "id":…,"name":… */
    size_t number;         /* classes come first */
} weakness;

size_t weakness_model_classes(const weakness_model *model);
const weakness *weakness_model_class(const weakness_model *model, size_t class_index);
bool weakness_model_is_multi_label(const weakness_model *model);

/* The class that a label counts as, or NO_CLASS. */
uint32_t weakness_model_class_of(const weakness_model *model, const char *label);

/* Whether `wider` is the class or one of its ancestors. */
bool weakness_model_includes(const weakness_model *model, const weakness *wider,
                             size_t class_index);

/* How it was trained and how it validated. The model owns it. */
const json_t *weakness_model_summary(const weakness_model *model);

typedef struct {
    const weakness *kind;
    float probability;
    struct {
        const char *start; /* in the text; ASCII letters and digits */
        int size;
    } words[GUESS_WORDS]; /* those that spoke for it most */
    size_t word_count;
} guess;

typedef enum { VERDICT_CLASS, VERDICT_PARENT, VERDICT_ABSTAIN } verdict;

typedef struct {
    guess guesses[PREDICTION_GUESSES]; /* the likeliest first */
    size_t guess_count;
    verdict outcome;
    const weakness *answer; /* NULL if it abstains */
    float probability;      /* of the answer */
} prediction;

/* The answer is the likeliest class if it reaches `confidence`; else the narrowest ancestor of that
 * class that does. */
void weakness_model_predict(weakness_model *model, const char *const *texts, size_t count,
                            double confidence, prediction *predictions);

/* Appends one JSON object, with no newline. */
void prediction_append_json(const weakness_model *model, const prediction *made, double confidence,
                            GString *out);

#endif
