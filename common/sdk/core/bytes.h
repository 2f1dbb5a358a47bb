/* Bounds-checked big-endian reading and writing. An overrun sets `failed`, which stays set, and
 * reads give zeros: check once, at the end. */
#ifndef CORE_BYTES_H
#define CORE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <ferrule/error.h>

#define MUST_CHECK FERRULE_MUST_CHECK

typedef struct {
    const uint8_t *data;
    size_t size;
} bytes;

static inline bytes bytes_of_text(const char *text)
{
    return (bytes){(const uint8_t *)text, strlen(text)};
}

/* With NULL data for no text. */
static inline bytes bytes_of_optional_text(const char *text)
{
    return text ? bytes_of_text(text) : (bytes){0};
}

typedef struct {
    bytes rest;
    bool failed;
} bytes_reader;

static inline bytes bytes_read(bytes_reader *reader, size_t size)
{
    if (size > reader->rest.size) {
        reader->failed = true;
        size = 0;
    }
    bytes taken = {reader->rest.data, size};
    if (size)
        reader->rest = (bytes){taken.data + size, reader->rest.size - size};
    return taken;
}

static inline void bytes_read_into(bytes_reader *reader, void *out, size_t size)
{
    bytes taken = bytes_read(reader, size);
    if (taken.size)
        memcpy(out, taken.data, size);
    else
        memset(out, 0, size);
}

/* Between a word in memory order and its big-endian value. */
static inline uint64_t bytes_swap(uint64_t word)
{
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __builtin_bswap64(word) : word;
}

/* `width` is at most 8. Where there is room, numbers move a whole word at a time. */
static inline uint64_t bytes_read_number(bytes_reader *reader, size_t width)
{
    uint64_t word = 0;
    bool has_word = reader->rest.size >= sizeof word;
    bytes taken = bytes_read(reader, width);
    if (taken.size == 0)
        return 0;
    if (has_word)
        memcpy(&word, taken.data, sizeof word);
    else
        memcpy(&word, taken.data, width);
    return bytes_swap(word) >> 8 * (sizeof word - width);
}

static inline uint8_t bytes_read_u8(bytes_reader *reader)
{
    return (uint8_t)bytes_read_number(reader, 1);
}

static inline uint32_t bytes_read_u32(bytes_reader *reader)
{
    return (uint32_t)bytes_read_number(reader, 4);
}

/* Milliseconds since 1970, in six bytes. */
static inline int64_t bytes_read_time(bytes_reader *reader)
{
    return (int64_t)bytes_read_number(reader, 6);
}

/* Bytes that follow their own length, which is `width` bytes wide. */
static inline bytes bytes_read_sized(bytes_reader *reader, size_t width)
{
    return bytes_read(reader, (size_t)bytes_read_number(reader, width));
}

static inline bool bytes_read_all(const bytes_reader *reader)
{
    return !reader->failed && reader->rest.size == 0;
}

/* It may scribble on any of its capacity that it has not yet filled. */
typedef struct {
    uint8_t *data;
    size_t capacity;
    size_t size;
    bool failed;
} bytes_writer;

#define BYTES_WRITER(array) ((bytes_writer){.data = (array), .capacity = sizeof(array)})

/* Room for `size` more bytes, or NULL. */
static inline uint8_t *bytes_reserve(bytes_writer *writer, size_t size)
{
    if (size > writer->capacity - writer->size) {
        writer->failed = true;
        return NULL;
    }
    writer->size += size;
    return writer->data + writer->size - size;
}

static inline void bytes_write(bytes_writer *writer, const void *data, size_t size)
{
    uint8_t *room = bytes_reserve(writer, size);
    if (room && size)
        memcpy(room, data, size);
}

static inline void bytes_write_number(bytes_writer *writer, uint64_t value, size_t width)
{
    bool has_word = writer->capacity - writer->size >= sizeof value;
    uint8_t *room = bytes_reserve(writer, width);
    if (!room || width == 0)
        return;
    uint64_t word = bytes_swap(value * (UINT64_C(1) << 8 * (sizeof word - width)));
    if (has_word)
        memcpy(room, &word, sizeof word);
    else
        memcpy(room, &word, width);
}

static inline void bytes_write_time(bytes_writer *writer, int64_t time_ms)
{
    bytes_write_number(writer, (uint64_t)time_ms, 6);
}

static inline void bytes_write_sized(bytes_writer *writer, bytes value, size_t width)
{
    bytes_write_number(writer, value.size, width);
    bytes_write(writer, value.data, value.size);
}

static inline void bytes_write_label(bytes_writer *writer, const char *label)
{
    bytes_write(writer, label, strlen(label));
}

static inline bytes bytes_written(const bytes_writer *writer)
{
    return (bytes){writer->data, writer->size};
}

#endif
