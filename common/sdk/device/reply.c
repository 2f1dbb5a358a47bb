/* A reply may be longer than all the RAM, so records are read as their pieces arrive, and only the
 * start of a long one is kept. That loses a manifest's list of revoked senders, which a device can
 * do without: it believes a sender only while keyd goes on sending the credential. */
#include "common/sdk/device/device.h"

enum { RECORD_HEAD = 4 };

void device_reply_begin(device *self)
{
    device_reply *reply = &self->reply;
    crypto_wipe(reply->groups, sizeof reply->groups);
    reply->record_size = 0;
    reply->confirmed_senders = 0;
    reply->is_too_large = false;
}

/* With 0, an unused one. */
static device_group *find_group(device_reply *reply, uint32_t number)
{
    for (size_t i = 0; i < FERRULE_DEVICE_MAX_GROUPS; i++)
        if (reply->groups[i].number == number)
            return &reply->groups[i];
    return NULL;
}

/* Those that were kept whole. */
static bytes read_filters(device_reply *reply, bytes_reader *reader)
{
    size_t size = (size_t)bytes_read_number(reader, 3);
    reply->is_too_large |= size > reader->rest.size;
    bytes filters = bytes_read(reader, size < reader->rest.size ? size : reader->rest.size);
    while (filters.size && filters.data[filters.size - 1] != '\0')
        filters.size--;
    return filters;
}

static void take_manifest(device *self, bytes value)
{
    bytes_reader reader = {.rest = value};
    grant_manifest manifest;
    grant_read_manifest_head(&reader, &manifest);
    manifest.filters = read_filters(&self->reply, &reader);
    unsigned topics = 0;
    for (size_t i = 0; i < self->options->topic_count && manifest.filters.size; i++)
        topics |= (unsigned)grant_manifest_covers(&manifest, self->options->topics[i].name) << i;
    device_group *group = find_group(&self->reply, 0);
    self->reply.is_too_large |= topics && !group;
    if (reader.failed || !topics || !group)
        return;
    group->topics = (uint8_t)topics;
    group->number = manifest.group;
    group->generation = manifest.generation;
    group->signed_frames = manifest.signed_frames;
    group->terms = grant_terms_of(&manifest);
    memcpy(group->name, manifest.name, sizeof group->name);
}

static void take_rights(device *self, bytes value)
{
    grant_rights rights;
    device_group *group =
        grant_parse_rights(value, &rights) ? find_group(&self->reply, rights.group) : NULL;
    if (group) {
        group->may_publish = rights.publish;
        group->may_subscribe = rights.subscribe;
    }
}

/* keyd sends the newest generation first, so it is history that does not fit. */
static void take_key(device *self, bytes value)
{
    grant_key key;
    device_group *group = grant_parse_key(value, &key) ? find_group(&self->reply, key.group) : NULL;
    if (group && group->key_count < DEVICE_MAX_KEYS)
        group->keys[group->key_count++] = key;
    crypto_wipe(&key, sizeof key);
}

/* A sender that was asked for takes the place of the one that has been known longest. */
static void take_credential(device *self, bytes value)
{
    device_inbox *inbox = &self->inbox;
    grant_credential credential;
    if (!grant_parse_credential(value, &credential) || !find_group(&self->reply, credential.group))
        return;
    size_t place = 0;
    while (place < DEVICE_MAX_SENDERS && (inbox->senders[place].sender != credential.sender ||
                                          inbox->senders[place].group != credential.group))
        place++;
    if (place == DEVICE_MAX_SENDERS && credential.sender != self->exchange.asked_sender)
        return;
    if (place == DEVICE_MAX_SENDERS)
        place = inbox->next_sender++ % DEVICE_MAX_SENDERS;
    inbox->senders[place] = credential;
    self->reply.confirmed_senders |= (uint8_t)(1u << place);
}

static void take_record(device *self)
{
    const device_reply *reply = &self->reply;
    size_t kept = reply->record_size < DEVICE_MAX_RECORD ? reply->record_size : DEVICE_MAX_RECORD;
    bytes value = {reply->record + RECORD_HEAD, kept - RECORD_HEAD};
    if (reply->record[0] == GRANT_MANIFEST)
        take_manifest(self, value);
    else if (reply->record[0] == GRANT_RIGHTS)
        take_rights(self, value);
    else if (reply->record[0] == GRANT_KEY)
        take_key(self, value);
    else if (reply->record[0] == GRANT_CREDENTIAL)
        take_credential(self, value);
}

void device_reply_add(device *self, bytes records)
{
    device_reply *reply = &self->reply;
    for (size_t i = 0; i < records.size; i++) {
        if (reply->record_size < DEVICE_MAX_RECORD)
            reply->record[reply->record_size] = records.data[i];
        bytes_reader length = {.rest = {reply->record + 1, RECORD_HEAD - 1}};
        if (++reply->record_size == RECORD_HEAD + bytes_read_number(&length, RECORD_HEAD - 1)) {
            take_record(self);
            reply->record_size = 0;
        }
    }
}

void device_reply_apply(device *self)
{
    device_reply *reply = &self->reply;
    memcpy(self->groups, reply->groups, sizeof self->groups);
    crypto_wipe(reply->groups, sizeof reply->groups);
    crypto_wipe(reply->record, sizeof reply->record);
    for (size_t i = 0; i < DEVICE_MAX_SENDERS; i++)
        if (!(reply->confirmed_senders >> i & 1))
            self->inbox.senders[i].sender = 0;
    for (size_t i = 0; reply->is_too_large && i < self->options->topic_count; i++)
        if (!device_group_covering(self, DEVICE_OWN_TOPICS + i))
            device_report(self, FERRULE_DEVICE_GRANT_TOO_LARGE);
}
