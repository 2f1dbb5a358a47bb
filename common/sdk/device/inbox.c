/* Frames are opened in the order in which they came, by the checks of docs/protocol.md.
 *
 * The record of what was seen is not written to flash. Instead a frame is never handed over before
 * its own date, and after a restart all that is dated before keyd's first answer counts as seen. A
 * frame with no date cannot be placed in that way, and is refused. */
#include "common/sdk/device/device.h"

enum {
    ENTRY_HEAD = 4,
    DRIFT_MS = 1000,
    MAX_AHEAD_MS = 5000,
    KEYD_WAIT_MS = 20 * 1000,
    LATE_MS = 10 * 1000
};

typedef struct {
    size_t topic;
    bool retained;
    bytes wire;
    const device_group *group;
    const grant_key *held;
    const grant_credential *sender;
    frame_place place;
    frame_view view;
    replay_id id;
    replay_record *record;
    replay_verdict verdict;
    uint8_t payload[FERRULE_DEVICE_MAX_PAYLOAD + 1];
} arrival;

static void refuse(const device *self, size_t topic, ferrule_reason reason)
{
    if (self->options->on_refusal)
        self->options->on_refusal(self->options->context, device_topic_name(self, topic), reason);
}

void device_inbox_add(device *self, size_t topic, bytes frame, bool retained)
{
    device_inbox *inbox = &self->inbox;
    bytes_writer out = {
        .data = inbox->frames, .capacity = sizeof inbox->frames, .size = inbox->size};
    bytes_write_number(&out, topic, 1);
    bytes_write_number(&out, retained, 1);
    bytes_write_sized(&out, frame, 2);
    if (frame.size > DEVICE_MAX_FRAME + FERRULE_DEVICE_PATH_ROOM)
        refuse(self, topic, FERRULE_OVERSIZED);
    else if (out.failed)
        refuse(self, topic, FERRULE_KEY_NOT_HELD);
    else
        inbox->size = out.size;
}

bool device_inbox_is_full(const device *self, bytes frame)
{
    return self->inbox.size &&
           self->inbox.size + ENTRY_HEAD + frame.size > sizeof self->inbox.frames;
}

static ferrule_reason decrypt(const device *self, arrival *frame)
{
    const frame_header *header = &frame->view.header;
    ferrule_reason reason = frame_parse(frame->wire, &frame->view);
    if (reason != FERRULE_ACCEPTED)
        return reason;
    if (frame_payload_size(&frame->view) > FERRULE_DEVICE_MAX_PAYLOAD)
        return FERRULE_OVERSIZED;
    if (header->kind > FRAME_WILL || header->clockless)
        return FERRULE_UNSUPPORTED;
    const device_group *group = frame->group = device_group_covering(self, frame->topic);
    if (!group || !group->may_subscribe)
        return FERRULE_NO_GROUP;
    key_position leaf = grant_leaf_at(group->terms.slot_seconds, header->time_ms);
    if (!(frame->held = device_find_key(group, header->generation, leaf, false)))
        return FERRULE_KEY_NOT_HELD;
    frame->place =
        (frame_place){self->who.deployment, group->name, device_topic_name(self, frame->topic)};
    sframe_key key = {0};
    bool opened = grant_session_key(frame->held, leaf, &frame->place, header, &key) &&
                  frame_open(&frame->view, &key, frame->payload);
    sframe_key_clear(&key);
    frame->payload[frame_payload_size(&frame->view)] = '\0';
    return opened ? FERRULE_ACCEPTED : FERRULE_FORGED;
}

static const grant_credential *find_sender(const device_inbox *inbox, uint32_t group,
                                           uint32_t sender)
{
    for (size_t i = 0; sender && i < DEVICE_MAX_SENDERS; i++)
        if (inbox->senders[i].sender == sender && inbox->senders[i].group == group)
            return &inbox->senders[i];
    return NULL;
}

/* One bucket, and one floor for every sender. */
static replay_table table_of(device_inbox *inbox)
{
    return (replay_table){.floors = &inbox->floor_ms, .records = inbox->seen, .buckets = 1};
}

static ferrule_reason check(device *self, arrival *frame)
{
    const frame_header *header = &frame->view.header;
    ferrule_reason reason = decrypt(self, frame);
    if (reason != FERRULE_ACCEPTED)
        return reason;
    const device_group *group = frame->group;
    if (!(frame->sender = find_sender(&self->inbox, group->number, header->sender)))
        return FERRULE_UNKNOWN_SENDER;

    replay_table table = table_of(&self->inbox);
    frame->id = replay_identify(&frame->place, header);
    frame->id.floor_index = 0;
    frame->record = replay_find(&table, &frame->id);
    frame->verdict = replay_check(&table, &frame->id, frame->record, header);
    if (!frame->verdict.fresh && (!frame->retained || group->terms.max_age_seconds))
        return FERRULE_REPLAYED;
    if (!grant_trailer_holds(group->signed_frames, frame->sender, &frame->place, &frame->view,
                             NULL))
        return FERRULE_BAD_SIGNATURE;
    if (header->time_ms > device_time(self))
        return FERRULE_FUTURE;
    return grant_check_age(group->terms, frame->held->retired_ms, header, device_time(self));
}

static void hand_over(device *self, const arrival *frame)
{
    const frame_header *header = &frame->view.header;
    replay_table table = table_of(&self->inbox);
    if (frame->verdict.fresh)
        replay_commit(&table, &frame->id, frame->record, header);
    const ferrule_message message = {
        .topic = frame->place.topic,
        .payload = frame->payload,
        .size = frame_payload_size(&frame->view),
        .group = frame->group->name,
        .sender = frame->sender->name,
        .id = {header->sender, header->key_id, header->counter},
        .time_ms = header->time_ms,
        .max_age_seconds = frame->group->terms.max_age_seconds,
        .generation = header->generation,
        .missed = frame->verdict.missed,
        .late = frame->verdict.out_of_order || device_time(self) - header->time_ms > LATE_MS,
        .will = header->kind == FRAME_WILL,
        .retained = frame->retained,
        .last_known = !frame->verdict.fresh,
    };
    if (self->options->on_message)
        self->options->on_message(self->options->context, &message);
}

/* A frame waits for keyd to be asked once, which also corrects a clock that has drifted; and for
 * its own date, if that is near. */
static bool begin_waiting(device *self, const arrival *frame, ferrule_reason reason)
{
    device_inbox *inbox = &self->inbox;
    int64_t ahead_ms = frame->view.header.time_ms - device_time(self);
    bool keyd_may_help = reason == FERRULE_NO_GROUP || reason == FERRULE_KEY_NOT_HELD ||
                         reason == FERRULE_UNKNOWN_SENDER || reason == FERRULE_BAD_SIGNATURE ||
                         reason == FERRULE_STALE ||
                         (reason == FERRULE_FUTURE && ahead_ms > DRIFT_MS);
    inbox->has_asked = keyd_may_help && !inbox->has_asked;
    inbox->wait_until_ms = 0;
    if (inbox->has_asked) {
        inbox->waited_attempt = self->exchange.attempts;
        inbox->wait_until_ms = self->now_ms + KEYD_WAIT_MS;
        self->exchange.wanted_sender = frame->view.header.sender;
        device_exchange_want_keys(self);
    } else if (reason == FERRULE_FUTURE && ahead_ms <= MAX_AHEAD_MS) {
        inbox->wait_until_ms = self->now_ms + ahead_ms;
    }
    return inbox->wait_until_ms != 0;
}

/* After a sleep or a notice, a sender may have been revoked. */
bool device_inbox_awaits_keyd(const device *self)
{
    const device_inbox *inbox = &self->inbox;
    return self->now_ms < self->exchange.patient_until_ms ||
           (inbox->has_asked && self->now_ms < inbox->wait_until_ms &&
            self->exchange.last_granted_attempt <= inbox->waited_attempt);
}

static bool is_waiting(const device *self)
{
    return device_inbox_awaits_keyd(self) ||
           (!self->inbox.has_asked && self->now_ms < self->inbox.wait_until_ms);
}

void device_inbox_deliver(device *self)
{
    device_inbox *inbox = &self->inbox;
    while (inbox->size && !is_waiting(self)) {
        bytes_reader reader = {.rest = {inbox->frames, inbox->size}};
        arrival frame = {.topic = bytes_read_u8(&reader)};
        frame.retained = bytes_read_u8(&reader);
        frame.wire = bytes_read_sized(&reader, 2);
        ferrule_reason reason = check(self, &frame);
        if (begin_waiting(self, &frame, reason))
            return;
        if (reason == FERRULE_ACCEPTED)
            hand_over(self, &frame);
        else
            refuse(self, frame.topic, reason);
        memmove(inbox->frames, inbox->frames + ENTRY_HEAD + frame.wire.size, reader.rest.size);
        inbox->size = reader.rest.size;
    }
}
