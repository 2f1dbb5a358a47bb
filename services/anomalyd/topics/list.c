#include "services/anomalyd/topics/list.h"

#include "common/sdk/member/file.h"
#include "services/anomalyd/topics/frequency.h"

enum { LARGEST_FILE = 128 << 20, LONGEST_LINE = 65535 };

static bytes next_line(bytes_reader *reader)
{
    size_t size = 0;
    while (size < reader->rest.size && reader->rest.data[size] != '\n' &&
           reader->rest.data[size] != '\r')
        size++;
    bytes line = bytes_read(reader, size);
    bool pair = reader->rest.size >= 2 && memcmp(reader->rest.data, "\r\n", 2) == 0;
    bytes_read(reader, pair ? 2 : 1);
    return line;
}

GPtrArray *topic_list_parse(bytes content, const char *name, ferrule_error *error)
{
    g_autoptr(GPtrArray) topics = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(frequency_table) seen = frequency_new(); /* names cannot be chosen to collide in it */
    bytes_reader reader = {.rest = content};
    for (size_t number = 1; reader.rest.size; number++) {
        bytes line = bytes_unmarked(next_line(&reader)); /* lists are often joined end to end */
        const char *problem = line.size > LONGEST_LINE ? "is longer than any topic; give one a line"
                              : !g_utf8_validate_len((const char *)line.data, line.size, NULL)
                                  ? "is not UTF-8 text; save the file as UTF-8"
                                  : NULL;
        if (problem) {
            error_format(error, FERRULE_INVALID, "%s: line %zu %s", name, number, problem);
            return NULL;
        }
        g_autofree char *topic = g_strstrip(g_strndup((const char *)line.data, line.size));
        if (*topic && frequency_add(seen, 1, frequency_text(seen, bytes_of_text(topic)), 1))
            g_ptr_array_add(topics, g_steal_pointer(&topic));
        if (topics->len > TOPIC_LIST_MOST) {
            error_format(error, FERRULE_INVALID, "%s has over %d topics; split it", name,
                         TOPIC_LIST_MOST);
            return NULL;
        }
    }
    if (topics->len > 0)
        return g_steal_pointer(&topics);
    error_format(error, FERRULE_INVALID, "%s holds no topics; give one a line", name);
    return NULL;
}

GPtrArray *topic_list_read(const char *path, ferrule_error *error)
{
    const char *source = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    g_autoptr(secret_bytes) content = file_read(source, LARGEST_FILE, error);
    return content ? topic_list_parse(bytes_of_array(content), source, error) : NULL;
}
