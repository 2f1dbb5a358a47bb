/* The inside of a lab_model, for the code that trains, stores and studies one. */
#ifndef LAB_MODEL_PARTS_H
#define LAB_MODEL_PARTS_H

#include "common/ml/booster.h"
#include "common/ml/network.h"
#include "services/anomalyd/lab/cells.h"
#include "services/anomalyd/lab/encoding.h"
#include "services/anomalyd/lab/model.h"

/* Class 0 is a clean window. Class 1 is any fault or, in a model by kind, class 1 + k is kind k. */
enum { BINARY_CLASSES = 2, KIND_CLASSES = 1 + FAULT_GENERATED_KINDS };

enum { MODEL_MAX_MEMBERS = 4 };

/* These numbers are stored. */
typedef enum {
    FAMILY_XGBOOST,
    FAMILY_CNN,
    FAMILY_LSTM,
    FAMILY_TCN,
    FAMILY_AUTO,
    FAMILY_COUNT,
} model_family;

/* Ends with NULL. */
extern const char *const model_family_names[FAMILY_COUNT + 1];

/* One classifier: either `trees` or `layers`. */
typedef struct {
    input_form form;
    booster *trees;
    network *layers;
} model_member;

struct lab_model {
    model_family family;
    char sensor[256];
    encoding code;
    cell_list cells; /* the faults that it was trained on */
    size_t classes;
    size_t member_count;
    model_member members[MODEL_MAX_MEMBERS];
    network *stacker; /* weighs the members' opinions; NULL if there is only one */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(lab_model, lab_model_free)

void model_member_clear(model_member *member);

/* `rows` are encoded in the member's form. */
void model_member_predict(const model_member *member, const float *rows, size_t count,
                          float *probabilities);

/* Writes one member's probabilities into its columns of the stacker's rows, which are
 * member_count × classes wide. */
void model_stack_opinions(const lab_model *model, size_t member, const float *probabilities,
                          size_t count, float *rows);

/* lab_model_judge for windows that start `stride` readings apart, each after its context. */
MUST_CHECK bool model_judge_windows(lab_model *model, const float *windows, size_t stride,
                                    size_t count, lab_verdict *verdicts, ferrule_error *error);

/* The share of each feature in the gain of the model's first trees; NULL if it has none. */
const float *model_importance(const lab_model *model);

/* The bytes of a model file. */
GByteArray *model_save(const lab_model *model);

/* Appends the checksum with which a model file ends. */
void model_seal(GByteArray *data);

#endif
