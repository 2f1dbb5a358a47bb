#ifndef KEYD_CONFIG_H
#define KEYD_CONFIG_H

#include "common/runtime/service.h"

typedef struct {
    service_config service;
    char *keyring;
    bool manage_keyring;
    char *journal;
    char *first_member;
    char *restore_order;
    char *sync_folder;
    uint32_t store_megabytes;
} keyd_config;

extern const config_field keyd_config_fields[];

#define KEYD_ENVIRONMENT "FERRULE_KEYD"

#endif
