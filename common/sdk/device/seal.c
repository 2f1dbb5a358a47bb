/* Each topic has a random key id for this run, which goes into its key, and a counter that only
 * rises. So no counter is written to flash. The key is derived anew for each frame, to spare RAM.
 */
#include "common/sdk/device/device.h"

static device_session *session_for(device *self, size_t topic, const device_group *group)
{
    device_session *session = &self->sessions[topic - DEVICE_OWN_TOPICS];
    if (!session->key_id || session->group != group->number || session->counter == UINT32_MAX) {
        *session = (device_session){.group = group->number};
        while (session->key_id < FRAME_LOWEST_KEY_ID)
            device_random(self, &session->key_id, sizeof session->key_id);
    }
    return session;
}

static ferrule_device_status check_rights(const device *self, const device_group *group)
{
    const device_exchange *exchange = &self->exchange;
    if (exchange->denied)
        return FERRULE_DEVICE_DENIED;
    if (self->now_ms < exchange->patient_until_ms)
        return FERRULE_DEVICE_JOINING;
    if (group && group->may_publish && (!group->signed_frames || self->who.kind == DEVICE_KEY_PAIR))
        return FERRULE_DEVICE_OK;
    return exchange->last_granted_attempt ? FERRULE_DEVICE_NOT_ALLOWED : FERRULE_DEVICE_JOINING;
}

ferrule_device_status device_seal(device *self, size_t topic, bytes payload, int flags)
{
    const device_group *group = device_group_covering(self, topic);
    ferrule_device_status status = check_rights(self, group);
    if (status != FERRULE_DEVICE_OK || !group)
        return status;
    int64_t time_ms = device_time(self);
    key_position leaf = grant_leaf_at(group->terms.slot_seconds, time_ms);
    const grant_key *held = device_find_key(group, group->generation, leaf, true);
    if (!held) {
        device_exchange_want_keys(self);
        return FERRULE_DEVICE_JOINING;
    }
    if (!time_ms && !device_store_count_boot(self))
        return FERRULE_DEVICE_STORAGE_FAILED;

    const ferrule_device_topic *own = &self->options->topics[topic - DEVICE_OWN_TOPICS];
    device_session *session = session_for(self, topic, group);
    const frame_place place = {self->who.deployment, group->name, own->name};
    const frame_header header = {.trailer = group->signed_frames ? FRAME_SIGNED : FRAME_UNSIGNED,
                                 .clockless = !time_ms,
                                 .generation = group->generation,
                                 .sender = self->options->identity.member,
                                 .time_ms = time_ms ? time_ms : self->boots,
                                 .key_id = session->key_id,
                                 .counter = session->counter++};
    sframe_key key = {0};
    bytes_writer out = BYTES_WRITER(self->frame);
    bool sealed = grant_session_key(held, leaf, &place, &header, &key) &&
                  frame_seal(&place, &header, &key, &self->who.signer, payload, &out);
    sframe_key_clear(&key);
    if (!sealed)
        return FERRULE_DEVICE_TOO_LARGE;
    self->outgoing = (mqttsn_message){.topic = own->name,
                                      .predefined_id = own->predefined_id,
                                      .payload = bytes_written(&out),
                                      .qos = flags & FERRULE_DEVICE_CONFIRM,
                                      .retain = flags & FERRULE_DEVICE_RETAIN};
    return FERRULE_DEVICE_OK;
}
