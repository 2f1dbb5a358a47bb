#include "services/anomalyd/config.h"

#include "services/anomalyd/detect/monitor.h"
#include "services/anomalyd/traffic/watch.h"

static const char *check_key(const char *text)
{
    size_t size = strspn(text, "0123456789abcdefABCDEF");
    return size == 2 * CRYPTO_PUBLIC_SIZE && !text[size]
               ? NULL
               : "the 64 hex digits of \"anchor\" in an administrator's file";
}

static const char *check_not_zero(const char *text)
{
    return g_ascii_strtoull(text, NULL, 10) ? NULL : "a duration of a second or more, such as 30s";
}

static const config_field traffic_fields[] = {
    CONFIG_FIELD(anomalyd_traffic_config, enabled, CONFIG_FLAG, .fallback = "true"),
    CONFIG_FIELD(anomalyd_traffic_config, max_topics, CONFIG_NUMBER, .least = 1,
                 .most = 10 * 1000 * 1000),
    CONFIG_FIELD(anomalyd_traffic_config, learn, CONFIG_LENGTH, .required = false),
    CONFIG_FIELD(anomalyd_traffic_config, names, CONFIG_CHOICE, .choices = traffic_names_choices),
    CONFIG_FIELD(anomalyd_traffic_config, word2vec, CONFIG_PATH, .required = false),
    {0},
};

const config_field anomalyd_config_fields[] = {
    SERVICE_CONFIG_FIELDS,
    CONFIG_FIELD(anomalyd_config, identity, CONFIG_PATH, .required = true),
    CONFIG_FIELD(anomalyd_config, checkpoint_key, CONFIG_PATH, .required = true),
    CONFIG_FIELD(anomalyd_config, anchor, CONFIG_TEXT, .required = true, .check = check_key),
    CONFIG_FIELD(anomalyd_config, plain, CONFIG_TEXTS, .check = config_check_filter),
    CONFIG_FIELD(anomalyd_config, learn_readings, CONFIG_NUMBER, .least = MONITOR_LEAST_LEARN,
                 .most = 1000 * 1000),
    CONFIG_FIELD(anomalyd_config, max_series, CONFIG_NUMBER, .least = 1, .most = 10 * 1000 * 1000),
    CONFIG_FIELD(anomalyd_config, checkpoint_interval, CONFIG_DURATION, .fallback = "30s",
                 .check = check_not_zero),
    CONFIG_FIELD(anomalyd_config, checkpoint_megabytes, CONFIG_NUMBER, .fallback = "1024",
                 .least = 16, .most = 1 << 20),
    CONFIG_FIELD(anomalyd_config, lease, CONFIG_DURATION, .fallback = "5s",
                 .check = check_not_zero),
    CONFIG_FIELD(anomalyd_config, traffic, CONFIG_SECTION, .fields = traffic_fields),
    {0},
};
