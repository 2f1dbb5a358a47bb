/* The two sets of trees behind the shape detector: whether a notable reading is a fault, and of
 * which kind. The build trains them on generated signals; see train/. */
#ifndef DETECT_ENGINE_H
#define DETECT_ENGINE_H

#include "services/anomalyd/detect/monitor.h"
#include "services/anomalyd/detect/shape.h"

extern const uint8_t engine_trees[];
extern const size_t engine_trees_size;

double engine_fault_probability(const monitor_engine *engine, const float features[SHAPE_FEATURES]);

/* From FAULT_STUCK to FAULT_SPIKE. */
fault_kind engine_name_fault(const monitor_engine *engine, const float features[SHAPE_FEATURES]);

#endif
