/* Any line with one SHA-256 in it will do: sha256sum's, Get-FileHash's, or a row of a table. */
#include "services/malxd/scan.h"

#include "common/sdk/member/file.h"

enum { LARGEST_LIST = 256 << 20, HASH_LENGTH = DIGEST_TEXT_SIZE - 1, SHORTEST_HASH = 32 };

/* False if the line has something like a hash, and it is not a SHA-256. Headings have none. */
static bool add_line(allow_list *list, const char *line)
{
    bool has_other_hash = false;
    for (size_t length; *line && *line != '#'; line += MAX(length, 1)) {
        length = strspn(line, "0123456789abcdefABCDEF");
        if (length == HASH_LENGTH) {
            g_hash_table_add(list, g_ascii_strdown(line, HASH_LENGTH));
            return true;
        }
        has_other_hash |= length >= SHORTEST_HASH;
    }
    return !has_other_hash;
}

static bool add_file(allow_list *list, const char *path, ferrule_error *error)
{
    g_autoptr(GByteArray) content = file_read(path, LARGEST_LIST, error);
    if (!content)
        return false;
    if (content->len && memchr(content->data, '\0', content->len))
        return error_set(error, FERRULE_INVALID, "%s is UTF-16, or not text; save it as UTF-8",
                         path);
    g_byte_array_append(content, (const uint8_t *)"", 1);
    char *rest = (char *)content->data;
    for (size_t number = 1; rest; number++)
        if (!add_line(list, strsep(&rest, "\n")))
            return error_set(error, FERRULE_INVALID,
                             "%s, line %zu: that is no SHA-256, which has 64 digits; use sha256sum",
                             path, number);
    return true;
}

allow_list *allow_list_load(const char *const *paths, ferrule_error *error)
{
    g_autoptr(allow_list) list = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; paths && *paths; paths++)
        if (!add_file(list, *paths, error))
            return NULL;
    return g_steal_pointer(&list);
}

void allow_list_apply(allow_list *list, json_t *verdict)
{
    const char *sha256 = json_string_value(json_object_get(verdict, "sha256"));
    if (sha256 && g_hash_table_contains(list, sha256))
        json_object_set_new(verdict, "allowed", json_true());
}
