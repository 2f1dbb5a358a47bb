/* The record, version 1:
 *
 *     u8 1, u32 boots, identity[8], secret[32], u8 has next, next secret[32], topics[8],
 *     for each group: u8 topics, u8 signed, u32 number, u32 generation, name, sender key[16],
 *     checksum[8]
 *
 * `identity` and `topics` are digests of the options, so that new firmware takes only what still
 * applies to it. The keys let it publish while keyd is away; they open nothing. */
#include "common/sdk/device/device.h"

enum { VERSION = 1, MARK_SIZE = 8, GROUP_SIZE = 11 + GRANT_MAX_NAME + CRYPTO_KEY_SIZE };

_Static_assert(6 + 3 * MARK_SIZE + 2 * CRYPTO_SECRET_SIZE +
                       FERRULE_DEVICE_MAX_GROUPS * GROUP_SIZE <=
                   FERRULE_DEVICE_MAX_RECORD,
               "the record fits");

typedef struct {
    uint8_t data[CRYPTO_DIGEST_SIZE]; /* of which MARK_SIZE are kept */
} mark;

static mark mark_of(bytes content)
{
    mark digest;
    crypto_digest(digest.data, &content, 1);
    return digest;
}

static mark mark_of_identity(const device *self)
{
    return mark_of(bytes_of_text(self->options->identity.secret));
}

static mark mark_of_topics(const device *self)
{
    mark digest = {0};
    for (size_t i = 0; i < self->options->topic_count; i++)
        crypto_digest(
            digest.data,
            (bytes[]){{digest.data, MARK_SIZE}, bytes_of_text(self->options->topics[i].name)}, 2);
    return digest;
}

static void write_mark(bytes_writer *out, mark digest)
{
    bytes_write(out, digest.data, MARK_SIZE);
}

static bool read_mark(bytes_reader *reader, mark expected)
{
    bytes found = bytes_read(reader, MARK_SIZE);
    return found.size && memcmp(found.data, expected.data, MARK_SIZE) == 0;
}

/* A frame with no date is of no use in a slotted group, or in one with a maximum age. */
static void write_group(const device *self, const device_group *group, bytes_writer *out)
{
    const grant_key *held = device_find_key(group, group->generation, (key_position){0}, true);
    const frame_place place = {.deployment = self->who.deployment, .group = group->name};
    uint8_t key[CRYPTO_KEY_SIZE];
    if (!held || !group->may_publish || group->terms.slot_seconds || group->terms.max_age_seconds ||
        !grant_sender_key(held, (key_position){0}, &place, self->options->identity.member, key))
        return;
    bytes_write_number(out, group->topics, 1);
    bytes_write_number(out, group->signed_frames, 1);
    bytes_write_number(out, group->number, 4);
    bytes_write_number(out, group->generation, 4);
    bytes_write_sized(out, bytes_of_text(group->name), 1);
    bytes_write(out, key, sizeof key);
    crypto_wipe(key, sizeof key);
}

static void read_group(bytes_reader *reader, device_group *group)
{
    group->topics = bytes_read_u8(reader);
    group->signed_frames = bytes_read_u8(reader);
    group->number = bytes_read_u32(reader);
    group->generation = bytes_read_u32(reader);
    grant_read_name(reader, group->name);
    group->may_publish = true;
    group->key_count = 1;
    group->keys[0] = (grant_key){.generation = group->generation, .sender_only = true};
    bytes_read_into(reader, group->keys[0].node.key, CRYPTO_KEY_SIZE);
}

bool device_store_save(device *self)
{
    const ferrule_device_options *options = self->options;
    const device_identity *who = &self->who;
    if (!options->port->save)
        return false;
    /* To spare the stack. Nothing is saved while a reply is being read. */
    uint8_t *record = self->reply.record;
    bytes_writer out = BYTES_WRITER(self->reply.record);
    bytes_write_number(&out, VERSION, 1);
    bytes_write_number(&out, self->boots, 4);
    write_mark(&out, mark_of_identity(self));
    bytes_write(&out, who->secret, sizeof who->secret);
    bytes_write_number(&out, who->has_next_secret, 1);
    bytes_write(&out, who->next_secret, sizeof who->next_secret);
    write_mark(&out, mark_of_topics(self));
    for (size_t i = 0; i < FERRULE_DEVICE_MAX_GROUPS && who->kind != DEVICE_SEND_ONLY; i++)
        write_group(self, &self->groups[i], &out);
    mark checksum = mark_of(bytes_written(&out));
    write_mark(&out, checksum);

    bool saved = memcmp(self->stored_digest, checksum.data, MARK_SIZE) == 0 ||
                 options->port->save(options->context, record, out.size);
    if (saved)
        memcpy(self->stored_digest, checksum.data, MARK_SIZE);
    else
        device_report(self, FERRULE_DEVICE_STORAGE_FAILED);
    crypto_wipe(record, out.capacity);
    return saved;
}

static bool read_record(device *self, bytes record)
{
    bytes_reader whole = {.rest = record};
    bytes_reader reader = {.rest = bytes_read(&whole, record.size - MARK_SIZE)};
    mark checksum = mark_of(reader.rest);
    if (whole.failed || !read_mark(&whole, checksum) || bytes_read_u8(&reader) != VERSION)
        return false;
    memcpy(self->stored_digest, checksum.data, MARK_SIZE);
    self->boots = bytes_read_u32(&reader);
    if (!read_mark(&reader, mark_of_identity(self)))
        return true;
    device_identity *who = &self->who;
    bytes_read_into(&reader, who->secret, sizeof who->secret);
    who->has_next_secret = bytes_read_u8(&reader);
    bytes_read_into(&reader, who->next_secret, sizeof who->next_secret);
    bool has_same_topics = read_mark(&reader, mark_of_topics(self));
    for (size_t i = 0; has_same_topics && i < FERRULE_DEVICE_MAX_GROUPS && reader.rest.size; i++)
        read_group(&reader, &self->groups[i]);
    return true;
}

bool device_store_load(device *self)
{
    const ferrule_device_options *options = self->options;
    uint8_t record[FERRULE_DEVICE_MAX_RECORD];
    size_t size =
        options->port->load ? options->port->load(options->context, record, sizeof record) : 0;
    bool sound = size == 0 || (size <= sizeof record && read_record(self, (bytes){record, size}));
    crypto_wipe(record, sizeof record);
    if (!sound)
        device_report(self, FERRULE_DEVICE_STORAGE_FAILED);
    return sound;
}

/* The count is stored before it is used, so that a power cut cannot bring it round again. */
bool device_store_count_boot(device *self)
{
    if (!self->has_counted_boot) {
        self->boots++;
        self->has_counted_boot = device_store_save(self);
    }
    return self->has_counted_boot;
}
