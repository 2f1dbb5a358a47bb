#include "common/ml/ubjson.h"

#include <math.h>

#include "common/sdk/member/buffer.h"

enum { DEEPEST = 32 };

static size_t width_of(int type)
{
    static const uint8_t widths[128] = {
        ['i'] = 1, ['U'] = 1, ['I'] = 2, ['l'] = 4, ['d'] = 4, ['L'] = 8, ['D'] = 8};
    return type >= 0 && type < 128 ? widths[type] : 0;
}

static bool skip(bytes_reader *reader, uint8_t mark)
{
    return reader->rest.size && reader->rest.data[0] == mark && bytes_read_u8(reader);
}

static int64_t read_integer(bytes_reader *reader, int type)
{
    size_t width = width_of(type);
    reader->failed |= width == 0;
    uint64_t bits = bytes_read_number(reader, width);
    uint64_t sign = type == 'U' || width == 0 ? 0 : UINT64_C(1) << (8 * width - 1);
    return (int64_t)((bits ^ sign) - sign);
}

static json_t *read_real(bytes_reader *reader, int type)
{
    uint64_t bits = bytes_read_number(reader, width_of(type));
    union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)bits};
    double number = narrow.number;
    if (type == 'D')
        memcpy(&number, &bits, sizeof number);
    return isfinite(number) ? json_real(number) : json_null();
}

static bytes read_text(bytes_reader *reader)
{
    return bytes_read(reader, (size_t)read_integer(reader, bytes_read_u8(reader)));
}

static json_t *read_value(bytes_reader *reader, int type, unsigned depth);

static json_t *read_list(bytes_reader *reader, unsigned depth)
{
    json_t *list = json_array();
    int type = skip(reader, '$') ? bytes_read_u8(reader) : 0;
    bool counted = skip(reader, '#');
    int64_t left = counted ? read_integer(reader, bytes_read_u8(reader)) : 0;
    reader->failed |= left < 0 || (type && !width_of(type));
    while (!reader->failed && (counted ? left-- > 0 : !skip(reader, ']')))
        json_array_append_new(list, read_value(reader, type ? type : bytes_read_u8(reader), depth));
    return list;
}

static json_t *read_object(bytes_reader *reader, unsigned depth)
{
    json_t *object = json_object();
    while (!reader->failed && !skip(reader, '}')) {
        bytes key = read_text(reader);
        json_object_setn_new(object, (const char *)key.data, key.size,
                             read_value(reader, bytes_read_u8(reader), depth));
    }
    return object;
}

static json_t *read_value(bytes_reader *reader, int type, unsigned depth)
{
    reader->failed |= depth > DEEPEST;
    if (reader->failed || type == 'Z')
        return json_null();
    if (type == '{' || type == '[')
        return (type == '{' ? read_object : read_list)(reader, depth + 1);
    if (type == 'T' || type == 'F')
        return json_boolean(type == 'T');
    if (type == 'd' || type == 'D')
        return read_real(reader, type);
    if (type != 'S')
        return json_integer(read_integer(reader, type));
    bytes text = read_text(reader);
    return json_stringn((const char *)text.data, text.size);
}

json_t *ubjson_parse(bytes content)
{
    bytes_reader reader = {.rest = content};
    g_autoptr(json_t) root = read_value(&reader, bytes_read_u8(&reader), 0);
    return reader.failed ? NULL : g_steal_pointer(&root);
}

void ubjson_put_number(GByteArray *out, char type, double number)
{
    union {
        float number;
        uint32_t bits;
    } narrow = {(float)number};
    uint8_t room[8];
    bytes_writer writer = BYTES_WRITER(room);
    bytes_write_number(&writer, type == 'd' ? narrow.bits : (uint64_t)(int64_t)number,
                       width_of(type));
    buffer_append(out, bytes_written(&writer));
}

void ubjson_put_key(GByteArray *out, const char *key)
{
    buffer_append(out, bytes_of_text("L"));
    ubjson_put_number(out, 'L', (double)strlen(key));
    buffer_append(out, bytes_of_text(key));
}

void ubjson_put_marks(GByteArray *out, const char *key, const char *marks)
{
    if (key)
        ubjson_put_key(out, key);
    buffer_append(out, bytes_of_text(marks));
}

void ubjson_put_text(GByteArray *out, const char *key, const char *text)
{
    ubjson_put_marks(out, key, "S");
    ubjson_put_key(out, text);
}

void ubjson_put_list(GByteArray *out, const char *key, char type, size_t count)
{
    ubjson_put_marks(out, key, (char[]){'[', '$', type, '#', 'L', '\0'});
    ubjson_put_number(out, 'L', (double)count);
}
