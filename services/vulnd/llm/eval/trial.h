/* Runs each detector on each labelled function, alone, with no headers and no callers. */
#ifndef LLM_TRIAL_H
#define LLM_TRIAL_H

#include "services/vulnd/llm/known/copies.h"
#include "services/vulnd/llm/panel.h"

typedef enum { DETECTOR_STATIC, DETECTOR_KNOWN, DETECTOR_MODEL, DETECTOR_COUNT } detector;

typedef struct {
    const sample *source;
    bool is_fixed;      /* the second of a pair, which follows its first */
    bool parsed;        /* cleanly */
    bool is_unanswered; /* a question to the models got no verdict */
    verdict verdicts[DETECTOR_COUNT];
    opinion view; /* the models' */
} trial;

/* An array of trial: one for each sample, and two for a pair. */
GArray *trials_new(const GPtrArray *samples);

static inline const char *trial_code(const trial *item)
{
    return item->is_fixed ? item->source->fixed : item->source->code;
}

static inline bool trial_is_vulnerable(const trial *item)
{
    return item->source->vulnerable && !item->is_fixed;
}

typedef struct {
    const copy_finder *finder; /* or NULL */
    panel *models;
    bool
        triage; /* the models' verdict is then the static engine's, with the findings they uphold */
    code_confidence least_confidence;
} trial_setting;

MUST_CHECK bool trials_run(GArray *trials, const trial_setting *setting, llm_usage *usage,
                           ferrule_error *error);

#endif
