/* GLib's byte arrays beside the core's views of bytes. */
#ifndef SDK_BUFFER_H
#define SDK_BUFFER_H

#include <glib.h>

#include "common/sdk/core/crypto.h"
#include "common/sdk/member/error.h"

MUST_CHECK static inline bool crypto_ensure(ferrule_error *error)
{
    return crypto_start() || error_set(error, FERRULE_SYSTEM, "cryptography could not start");
}

static inline bytes bytes_of_array(const GByteArray *array)
{
    return (bytes){array->data, array->len};
}

/* Without the byte order mark that some editors put at the start of a UTF-8 file. */
static inline bytes bytes_unmarked(bytes text)
{
    bool marked = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0;
    return marked ? (bytes){text.data + 3, text.size - 3} : text;
}

static inline void buffer_append(GByteArray *array, bytes more)
{
    g_byte_array_append(array, more.data, (guint)more.size);
}

static inline GByteArray *buffer_copy(bytes content)
{
    GByteArray *array = g_byte_array_sized_new((guint)content.size);
    buffer_append(array, content);
    return array;
}

/* A writer for up to `room` more bytes at the end of the array; buffer_keep adopts them. */
static inline bytes_writer buffer_extend(GByteArray *array, size_t room)
{
    guint start = array->len;
    g_byte_array_set_size(array, start + (guint)room);
    return (bytes_writer){.data = start ? array->data + start : array->data, .capacity = room};
}

static inline void buffer_keep(GByteArray *array, const bytes_writer *writer)
{
    g_assert(!writer->failed);
    g_byte_array_set_size(array, array->len - (guint)(writer->capacity - writer->size));
}

/* An array that is wiped when it is freed. */
typedef GByteArray secret_bytes;

static inline secret_bytes *secret_bytes_new(size_t size)
{
    return g_byte_array_set_size(g_byte_array_sized_new((guint)size + 1), (guint)size);
}

static inline void secret_bytes_free(secret_bytes *secret)
{
    if (secret->len)
        crypto_wipe(secret->data, secret->len);
    g_byte_array_unref(secret);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(secret_bytes, secret_bytes_free)

#endif
