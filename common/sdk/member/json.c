#include "common/sdk/member/json.h"

#include <sodium.h>

#include "common/sdk/member/file.h"

enum { MAX_DOCUMENT = 1 << 20 };

json_t *json_hex(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_malloc(2 * size + 1);
    return json_string(sodium_bin2hex(text, 2 * size + 1, data, size));
}

bool json_hex_value(const json_t *value, uint8_t *out, size_t size)
{
    return json_is_string(value) && json_string_length(value) == 2 * size &&
           sodium_hex2bin(out, size, json_string_value(value), 2 * size, NULL, NULL, NULL) == 0;
}

json_t *json_document_parse(bytes text, const char *origin, const char *format,
                            ferrule_error *error)
{
    text = bytes_unmarked(text);
    json_error_t syntax;
    g_autoptr(json_t) document =
        json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &syntax);
    const char *found = json_string_value(json_object_get(document, "format"));
    if (!document) /* Jansson's own message would quote the file, which holds secrets */
        error_format(error, FERRULE_INVALID, "%s is not a %s file: line %d is not valid JSON",
                     origin, format, MAX(syntax.line, 1));
    else if (g_strcmp0(found, format) != 0)
        error_format(error, FERRULE_INVALID, "%s has the format \"%s\"; \"%s\" is needed here",
                     origin, found ? found : "", format);
    else
        return g_steal_pointer(&document);
    return NULL;
}

json_t *json_document_load(const char *path, const char *format, ferrule_error *error)
{
    g_autoptr(secret_bytes) text = file_read(path, MAX_DOCUMENT, error);
    return text ? json_document_parse(bytes_of_array(text), path, format, error) : NULL;
}

bool json_document_save(const char *path, const json_t *document, ferrule_error *error)
{
    size_t size = json_dumpb(document, NULL, 0, JSON_INDENT(2));
    g_autoptr(secret_bytes) text = secret_bytes_new(size + 1);
    json_dumpb(document, (char *)text->data, size, JSON_INDENT(2));
    text->data[size] = '\n';
    return file_write(path, bytes_of_array(text), error);
}
