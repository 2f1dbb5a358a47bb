/* A configuration with a key of every type. */
#ifndef TESTS_SAMPLE_CONFIG_H
#define TESTS_SAMPLE_CONFIG_H

#include "common/runtime/config.h"

typedef struct {
    char *name;
    char **topics;
} sample_broker;

typedef struct {
    uint32_t port;
    char *spool;
} sample_store;

typedef struct {
    uint32_t max_age, method;
    int64_t until;
    bool monitor;
    sample_store store;
    GPtrArray *brokers;
} sample_config;

static const config_field sample_broker_fields[] = {
    CONFIG_FIELD(sample_broker, name, CONFIG_TEXT, .required = true),
    CONFIG_FIELD(sample_broker, topics, CONFIG_TEXTS, .fallback = "#",
                 .check = config_check_filter),
    {0},
};

static const config_field sample_store_fields[] = {
    CONFIG_FIELD(sample_store, port, CONFIG_NUMBER, .fallback = "1883", .least = 1, .most = 65535),
    CONFIG_FIELD(sample_store, spool, CONFIG_PATH, ),
    {0},
};

static const char *const sample_methods[] = {"static", "update", NULL};

static const config_field sample_fields[] = {
    CONFIG_FIELD(sample_config, max_age, CONFIG_DURATION, ),
    CONFIG_FIELD(sample_config, method, CONFIG_CHOICE, .choices = sample_methods),
    CONFIG_FIELD(sample_config, until, CONFIG_TIME, ),
    CONFIG_FIELD(sample_config, monitor, CONFIG_FLAG, ),
    CONFIG_FIELD(sample_config, store, CONFIG_SECTION, .fields = sample_store_fields),
    CONFIG_FIELD(sample_config, brokers, CONFIG_LIST, .fields = sample_broker_fields,
                 .size = sizeof(sample_broker)),
    {0},
};

static inline bool sample_config_parse(bytes text, sample_config *config, ferrule_error *error)
{
    return config_parse((config_source){"/etc/plant.yaml", "SAMPLE", sample_fields}, text, config,
                        error);
}

static inline void sample_config_clear(sample_config *config)
{
    config_clear(sample_fields, config);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sample_config, sample_config_clear)

#endif
