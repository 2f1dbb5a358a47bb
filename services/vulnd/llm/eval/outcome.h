/* What `ferrule code eval` makes of its trials. Functions are numbered from 1, in order. */
#ifndef LLM_OUTCOME_H
#define LLM_OUTCOME_H

#include "services/vulnd/llm/eval/score.h"
#include "services/vulnd/llm/eval/trial.h"

/* One line of the results. */
typedef struct {
    char *name;
    verdict *verdicts; /* for each trial */
} contender;

GArray *contenders_new(void);
void contenders_add(GArray *contenders, const char *name, const GArray *trials, detector which);

/* One for each threshold that the models' grades could have been given. */
void contenders_add_grades(GArray *contenders, const GArray *trials);

/* Another tool, given a file that lists the exported functions that it flagged. */
MUST_CHECK bool contenders_add_listed(GArray *contenders, const char *path, size_t trials,
                                      ferrule_error *error);

score contender_score(const contender *rival, const GArray *trials);

/* Writes each function to FOLDER/NUMBER.c, for other tools to scan. */
MUST_CHECK bool trials_export(const GArray *trials, const char *folder, ferrule_error *error);

/* Writes a JSON line for each function, with its label and every verdict. */
MUST_CHECK bool trials_save(const GArray *trials, const GArray *contenders, const char *path,
                            ferrule_error *error);

#endif
