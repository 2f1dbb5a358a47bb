/* Says what is known and what is likely to be wrong with devices, and what to do about it. */
#ifndef ASSESS_ASSESSOR_H
#define ASSESS_ASSESSOR_H

#include "common/sdk/member/json.h"
#include "services/vulnd/assess/devices.h"

#define ASSESSMENT_FORMAT "ferrule-assessment/1"

typedef struct assessor assessor;

/* `folder` is the store's. With no `model_path`, its model is used if it has one. */
MUST_CHECK assessor *assessor_open(const char *folder, const char *model_path,
                                   ferrule_error *error);
void assessor_close(assessor *expert);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(assessor, assessor_close)

/* The report that docs/assess.md describes. Devices that differ only in name are assessed once. */
MUST_CHECK json_t *assessor_run(assessor *expert, const device_list *devices, ferrule_error *error);

#endif
