#include "common/sdk/coap/envelope.h"

enum {
    VERSION = 1,
    OBSERVE = 1,
    MORE = 1,
    LOST = 2,
};

static void read_text(bytes_reader *reader, char *out, size_t capacity)
{
    bytes text = bytes_read_sized(reader, 1);
    reader->failed |= text.size >= capacity || (text.size && memchr(text.data, 0, text.size));
    size_t size = reader->failed ? 0 : text.size;
    if (size)
        memcpy(out, text.data, size);
    out[size] = '\0';
}

void envelope_write_request(GByteArray *out, const envelope_request *request)
{
    bytes_writer writer = buffer_extend(out, ENVELOPE_MAX_HEAD + request->body.size);
    bytes_write_number(&writer, request->method, 1);
    bytes_write_number(&writer, request->observe ? OBSERVE : 0, 1);
    bytes_write_number(&writer, request->format, 2);
    bytes_write_sized(&writer, bytes_of_text(request->server), 1);
    bytes_write_sized(&writer, bytes_of_text(request->query), 1);
    bytes_write(&writer, request->body.data, request->body.size);
    buffer_keep(out, &writer);
}

bool envelope_read_request(bytes plain, envelope_request *request)
{
    bytes_reader reader = {.rest = plain};
    request->method = bytes_read_u8(&reader);
    uint8_t flags = bytes_read_u8(&reader);
    request->observe = flags & OBSERVE;
    request->format = (uint16_t)bytes_read_number(&reader, 2);
    read_text(&reader, request->server, sizeof request->server);
    read_text(&reader, request->query, sizeof request->query);
    request->body = reader.rest;
    return !reader.failed && flags <= OBSERVE;
}

void envelope_write_response(GByteArray *out, const envelope_response *response)
{
    bytes_writer writer = buffer_extend(out, ENVELOPE_MAX_HEAD + response->body.size);
    bytes_write_number(&writer, response->code, 1);
    bytes_write_number(&writer, response->request.sender, 4);
    bytes_write_number(&writer, response->request.key_id, 8);
    bytes_write_number(&writer, response->request.counter, 4);
    bytes_write_number(&writer, response->sequence, 4);
    bytes_write_number(&writer, response->format, 2);
    bytes_write(&writer, response->body.data, response->body.size);
    buffer_keep(out, &writer);
}

bool envelope_read_response(bytes plain, envelope_response *response)
{
    bytes_reader reader = {.rest = plain};
    response->code = bytes_read_u8(&reader);
    response->request.sender = bytes_read_u32(&reader);
    response->request.key_id = bytes_read_number(&reader, 8);
    response->request.counter = bytes_read_u32(&reader);
    response->sequence = bytes_read_u32(&reader);
    response->format = (uint16_t)bytes_read_number(&reader, 2);
    response->body = reader.rest;
    return !reader.failed;
}

void envelope_write_bundle(GByteArray *out, const envelope_bundle *bundle)
{
    g_byte_array_set_size(out, MAX(out->len, ENVELOPE_BUNDLE_HEAD));
    bytes_writer writer = {.data = out->data, .capacity = ENVELOPE_BUNDLE_HEAD};
    bytes_write_number(&writer, VERSION, 1);
    bytes_write_number(&writer, (bundle->more ? MORE : 0) | (bundle->lost ? LOST : 0), 1);
    bytes_write_number(&writer, bundle->from, 8);
    bytes_write_number(&writer, bundle->to, 8);
}

void envelope_add_entry(GByteArray *out, const envelope_entry *entry)
{
    g_byte_array_set_size(out, MAX(out->len, ENVELOPE_BUNDLE_HEAD));
    bytes_writer writer =
        buffer_extend(out, ENVELOPE_ENTRY_HEAD + entry->topic.size + entry->frame.size);
    bytes_write_number(&writer, entry->retained, 1);
    bytes_write_sized(&writer, entry->topic, 2);
    bytes_write_sized(&writer, entry->frame, 3);
    buffer_keep(out, &writer);
}

bool envelope_next_entry(bytes_reader *entries, envelope_entry *entry)
{
    if (entries->rest.size == 0)
        return false;
    entry->retained = bytes_read_u8(entries) & 1;
    entry->topic = bytes_read_sized(entries, 2);
    entry->frame = bytes_read_sized(entries, 3);
    entries->failed |= entry->topic.size == 0 || memchr(entry->topic.data, 0, entry->topic.size);
    return !entries->failed;
}

bool envelope_read_bundle(bytes wire, envelope_bundle *bundle, bytes_reader *entries)
{
    bytes_reader reader = {.rest = wire};
    uint8_t version = bytes_read_u8(&reader), flags = bytes_read_u8(&reader);
    bundle->more = flags & MORE;
    bundle->lost = flags & LOST;
    bundle->from = bytes_read_number(&reader, 8);
    bundle->to = bytes_read_number(&reader, 8);
    *entries = reader;
    for (envelope_entry entry; envelope_next_entry(&reader, &entry);)
        continue;
    return version == VERSION && bytes_read_all(&reader);
}
