#include "services/keyd/config.h"

const config_field keyd_config_fields[] = {
    SERVICE_CONFIG_FIELDS,
    CONFIG_FIELD(keyd_config, keyring, CONFIG_PATH, .required = true),
    CONFIG_FIELD(keyd_config, manage_keyring, CONFIG_FLAG, ),
    CONFIG_FIELD(keyd_config, journal, CONFIG_PATH, .required = true),
    CONFIG_FIELD(keyd_config, restore_order, CONFIG_PATH, ),
    CONFIG_FIELD(keyd_config, first_member, CONFIG_PATH, ),
    CONFIG_FIELD(keyd_config, sync_folder, CONFIG_PATH, ),
    CONFIG_FIELD(keyd_config, store_megabytes, CONFIG_NUMBER, .fallback = "256", .least = 1,
                 .most = 1 << 20),
    {0},
};
