#ifndef ANOMALYD_CONFIG_H
#define ANOMALYD_CONFIG_H

#include "common/runtime/service.h"

typedef struct {
    bool enabled;
    uint32_t max_topics;
    uint32_t learn;
    uint32_t names;
    char *word2vec;
} anomalyd_traffic_config;

typedef struct {
    service_config service;
    char *identity;
    char *checkpoint_key;
    char *anchor; /* the deployment's anchor key in hex, by which permits are checked */
    char **plain;
    uint32_t learn_readings;
    uint32_t max_series;
    uint32_t checkpoint_interval;
    uint32_t checkpoint_megabytes;
    uint32_t lease;
    anomalyd_traffic_config traffic;
} anomalyd_config;

extern const config_field anomalyd_config_fields[];

#endif
