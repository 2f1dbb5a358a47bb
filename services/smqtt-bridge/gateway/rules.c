#include "services/smqtt-bridge/gateway/rules.h"

#include "common/runtime/shape.h"
#include "common/sdk/core/join.h"
#include "common/sdk/core/topic.h"

static char *read_name(bytes name, bool (*is_valid)(const char *))
{
    if (name.size == 0 || name.size > FERRULE_MAX_TOPIC || memchr(name.data, 0, name.size))
        return NULL;
    g_autofree char *text = g_strndup((const char *)name.data, name.size);
    return is_valid(text) ? g_steal_pointer(&text) : NULL;
}

char *rules_read_topic(bytes name)
{
    return read_name(name, topic_is_valid);
}

char *rules_read_filter(bytes name)
{
    return read_name(name, topic_filter_is_valid);
}

const char *rules_predefined_topic(const gateway_config *config, uint16_t id)
{
    const predefined_config wanted = {.id = id}, *key = &wanted;
    predefined_config **found =
        config->predefined->len ? bsearch(&key, config->predefined->pdata, config->predefined->len,
                                          sizeof key, predefined_config_compare)
                                : NULL;
    return found ? (*found)->topic : NULL;
}

static bool is_frame(bytes payload)
{
    frame_view view;
    return shape_of(payload, &view) == FERRULE_ACCEPTED;
}

bool rules_is_sealed(bytes payload)
{
    return is_frame(payload) ||
           (payload.size > JOIN_NONCE_SIZE + CRYPTO_TAG_SIZE && join_claimed_member(payload));
}

bool rules_allow_delivery_size(const gateway_config *config, bytes payload)
{
    frame_view view;
    return payload.size <= config->max_payload ||
           (shape_of(payload, &view) == FERRULE_ACCEPTED &&
            payload.size - frame_path_size(&view) <= config->max_payload);
}

static bool allow_data(const gateway_config *config, const char *topic, bytes payload)
{
    return topic_matches_any(config->plain, topic) ||
           (topic_matches_any(config->topics, topic) && is_frame(payload));
}

bool rules_allow_publishing(const gateway_config *config, const char *topic, bytes payload,
                            bool retain)
{
    if (topic_is_internal(topic))
        return strcmp(topic, TOPIC_KEY_REQUEST) == 0 && join_claimed_member(payload) && !retain;
    return allow_data(config, topic, payload);
}

static bool is_for_members(const char *topic)
{
    return strcmp(topic, TOPIC_KEY_NOTICE) == 0 || topic_matches(TOPIC_KEY_REPLY "+", topic);
}

bool rules_allow_filter(const gateway_config *config, const char *filter)
{
    if (topic_is_internal(filter))
        return is_for_members(filter) || strcmp(filter, TOPIC_KEY_REQUEST) == 0;
    char *const one[] = {(char *)filter, NULL};
    return filters_overlap(config->topics, one) || filters_overlap(config->plain, one);
}

bool rules_allow_delivery(const gateway_config *config, const char *topic, bytes payload)
{
    return topic_is_internal(topic) ? is_for_members(topic) : allow_data(config, topic, payload);
}
