/* protobuf-c's messages under short names, and a few helpers for building them.
 *
 * A message from pb_NAME_new or pb_NAME_unpack owns all that hangs from it, and g_autoptr(pb_NAME)
 * frees that. One from pb_NAME_empty, on the stack, borrows whatever it is pointed at. */
#ifndef RUNTIME_MESSAGE_H
#define RUNTIME_MESSAGE_H

#include <ferrule/v1/incident.pb-c.h>
#include <ferrule/v1/keys.pb-c.h>
#include <ferrule/v1/status.pb-c.h>
#include <ferrule/v1/telemetry.pb-c.h>

#include "common/sdk/core/statement.h"
#include "common/sdk/member/buffer.h"
#include "common/sdk/member/json.h"

void *message_new(const ProtobufCMessageDescriptor *descriptor);
void message_free(void *message);
void *message_copy(const void *message);
GByteArray *message_pack(const void *message);

/* Fields under their own names, bytes as hex, enums as short lower-case words. */
json_t *message_to_json(const void *message);

/* METHOD_STATIC is "static". Free the word with g_free. */
char *message_enum_word(const ProtobufCEnumDescriptor *descriptor, int value);

void message_set_text(char **field, const char *text);
void message_set_bytes(ProtobufCBinaryData *field, bytes value);

static inline bytes bytes_of_field(ProtobufCBinaryData field)
{
    return (bytes){field.data, field.len};
}

static inline ProtobufCBinaryData field_of_bytes(bytes value)
{
    return (ProtobufCBinaryData){value.size, (uint8_t *)value.data};
}

static inline bool field_equals(ProtobufCBinaryData field, bytes value)
{
    return field.len == value.size &&
           (!value.size || memcmp(field.data, value.data, value.size) == 0);
}

void *message_grow(void *items, size_t count, size_t item_size);

/* Adds to a repeated field of an owning message. */
#define MESSAGE_APPEND(message, field, value)                                                      \
    do {                                                                                           \
        (message)->field =                                                                         \
            message_grow((message)->field, (message)->n_##field, sizeof *(message)->field);        \
        (message)->field[(message)->n_##field] = (value);                                          \
        (message)->n_##field++;                                                                    \
    } while (0)

void message_remove(void *items, size_t *count, size_t index);

/* Frees one element of a repeated message field, and closes the gap. */
#define MESSAGE_REMOVE(message, field, index)                                                      \
    message_remove((message)->field, &(message)->n_##field, index)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are pasted into names */
#define MESSAGE_TYPE(Type, name)                                                                   \
    typedef Ferrule__V1__##Type pb_##name;                                                         \
    static inline pb_##name pb_##name##_empty(void)                                                \
    {                                                                                              \
        pb_##name message;                                                                         \
        ferrule__v1__##name##__init(&message);                                                     \
        return message;                                                                            \
    }                                                                                              \
    static inline pb_##name *pb_##name##_new(void)                                                 \
    {                                                                                              \
        return message_new(&ferrule__v1__##name##__descriptor);                                    \
    }                                                                                              \
    static inline pb_##name *pb_##name##_unpack(bytes encoded)                                     \
    {                                                                                              \
        return ferrule__v1__##name##__unpack(NULL, encoded.size, encoded.data);                    \
    }                                                                                              \
    G_DEFINE_AUTOPTR_CLEANUP_FUNC(pb_##name, message_free)
/* NOLINTEND(bugprone-macro-parentheses) */

MESSAGE_TYPE(Figure, figure)
MESSAGE_TYPE(Frame, frame)
MESSAGE_TYPE(FrameBatch, frame_batch)
MESSAGE_TYPE(Incident, incident)
MESSAGE_TYPE(KeyDeliveries, key_deliveries)
MESSAGE_TYPE(KeyDelivery, key_delivery)
MESSAGE_TYPE(KeyRequest, key_request)
MESSAGE_TYPE(Permit, permit)
MESSAGE_TYPE(PlainTopic, plain_topic)
MESSAGE_TYPE(ServiceStatus, service_status)
MESSAGE_TYPE(Signed, signed)

/* The signature binds the message's type, so one kind cannot pass for another. */
pb_signed *message_sign(const void *message, const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                        const crypto_signer *signer);

/* The message inside, if `public_key` signed it; else NULL. `envelope` may be NULL. */
void *message_verify(const pb_signed *envelope, const ProtobufCMessageDescriptor *descriptor,
                     const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                     const uint8_t public_key[CRYPTO_PUBLIC_SIZE]);

#endif
