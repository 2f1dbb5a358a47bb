/* The results of a finished study. */
#ifndef LAB_STUDY_OUTPUT_H
#define LAB_STUDY_OUTPUT_H

#include "services/anomalyd/lab/present.h"
#include "services/anomalyd/lab/study.h"

void study_present(const study *work, const audience *out);

json_t *study_entrant_json(const study *work, const study_entrant *entrant);

#endif
