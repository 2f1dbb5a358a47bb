#include "common/runtime/message.h"

void *message_new(const ProtobufCMessageDescriptor *descriptor)
{
    void *message = g_malloc(descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

GByteArray *message_pack(const void *message)
{
    GByteArray *packed = secret_bytes_new(protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, packed->data);
    return packed;
}

void *message_copy(const void *message)
{
    g_autoptr(secret_bytes) packed = message_pack(message);
    return protobuf_c_message_unpack(((const ProtobufCMessage *)message)->descriptor, NULL,
                                     packed->len, packed->data);
}

void message_set_text(char **field, const char *text)
{
    char *copy = g_utf8_make_valid(text, -1);
    if (*field != protobuf_c_empty_string)
        g_free(*field);
    *field = copy;
}

void message_set_bytes(ProtobufCBinaryData *field, bytes value)
{
    uint8_t *copy = g_memdup2(value.data, value.size);
    g_free(field->data);
    *field = (ProtobufCBinaryData){value.size, copy};
}

/* A repeated field records no capacity. Asking for the same power of two again costs nothing. */
void *message_grow(void *items, size_t count, size_t item_size)
{
    return g_realloc_n(items, (size_t)1 << g_bit_storage(count), item_size);
}

void message_remove(void *items, size_t *count, size_t index)
{
    void **messages = items;
    message_free(messages[index]);
    memmove(messages + index, messages + index + 1, (--*count - index) * sizeof *messages);
}

char *message_enum_word(const ProtobufCEnumDescriptor *descriptor, int value)
{
    const ProtobufCEnumValue *named = protobuf_c_enum_descriptor_get_value(descriptor, value);
    if (!named)
        return g_strdup("unknown");
    size_t prefix = strlen(descriptor->values[0].name) - strlen("UNSPECIFIED");
    return g_strdelimit(g_ascii_strdown(named->name + prefix, -1), "_", '-');
}

static json_t *json_of_text(char *taken)
{
    g_autofree char *text = taken;
    return json_string(text);
}

/* Steps `*at` over the value. Messages nest only as deep as the schema, which has no cycles. */
static json_t *value_to_json(const ProtobufCFieldDescriptor *field, const char **at)
{
#define TAKE(type) (*at += sizeof(type), *(const type *)(*at - sizeof(type)))
    typedef void *pointer;
    switch (field->type) {
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(TAKE(uint32_t));
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return json_integer(TAKE(int64_t));
    case PROTOBUF_C_TYPE_DOUBLE: {
        json_t *finite = json_real(TAKE(double));
        return finite ? finite : json_null();
    }
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(TAKE(protobuf_c_boolean));
    case PROTOBUF_C_TYPE_ENUM:
        return json_of_text(message_enum_word(field->descriptor, TAKE(int)));
    case PROTOBUF_C_TYPE_STRING:
        return json_of_text(g_utf8_make_valid(TAKE(pointer), -1));
    case PROTOBUF_C_TYPE_BYTES: {
        ProtobufCBinaryData value = TAKE(ProtobufCBinaryData);
        return json_hex(value.data, value.len);
    }
    case PROTOBUF_C_TYPE_MESSAGE:
        return message_to_json(TAKE(pointer));
    default:
        g_assert_not_reached(); /* no schema here has the other types */
    }
#undef TAKE
}

json_t *message_to_json(const void *message)
{
    if (!message)
        return json_null();
    const ProtobufCMessageDescriptor *descriptor = ((const ProtobufCMessage *)message)->descriptor;
    json_t *object = json_object();
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        const char *at = (const char *)message + field->offset;
        g_assert(!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF));
        if (field->label != PROTOBUF_C_LABEL_REPEATED) {
            json_object_set_new(object, field->name, value_to_json(field, &at));
            continue;
        }
        json_t *array = json_array();
        at = *(const char *const *)at;
        for (size_t left = G_STRUCT_MEMBER(size_t, message, field->quantifier_offset); left; left--)
            json_array_append_new(array, value_to_json(field, &at));
        json_object_set_new(object, field->name, array);
    }
    return object;
}

static statement statement_of(const ProtobufCMessageDescriptor *descriptor,
                              const uint8_t *deployment, bytes body)
{
    bytes type = {(const uint8_t *)descriptor->name, strlen(descriptor->name) + 1};
    return statement_make("ferrule v1 message", deployment, (bytes[]){type, body}, 2);
}

pb_signed *message_sign(const void *message, const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                        const crypto_signer *signer)
{
    g_autoptr(GByteArray) body = message_pack(message);
    uint8_t buffer[CRYPTO_SIGNATURE_SIZE];
    bytes_writer signature = BYTES_WRITER(buffer);
    statement_sign(statement_of(((const ProtobufCMessage *)message)->descriptor, deployment,
                                bytes_of_array(body)),
                   signer, &signature);
    pb_signed *envelope = pb_signed_new();
    message_set_bytes(&envelope->body, bytes_of_array(body));
    message_set_bytes(&envelope->public_key, (bytes){signer->public_key, CRYPTO_PUBLIC_SIZE});
    message_set_bytes(&envelope->signature, bytes_written(&signature));
    return envelope;
}

void *message_verify(const pb_signed *envelope, const ProtobufCMessageDescriptor *descriptor,
                     const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                     const uint8_t public_key[CRYPTO_PUBLIC_SIZE])
{
    if (!envelope ||
        !statement_holds(statement_of(descriptor, deployment, bytes_of_field(envelope->body)),
                         public_key, bytes_of_field(envelope->signature)))
        return NULL;
    return protobuf_c_message_unpack(descriptor, NULL, envelope->body.len, envelope->body.data);
}
