#include "services/vulnd/code/source.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/sdk/member/buffer.h"
#include "services/vulnd/code/token.h"

bool code_path_ends_among(const char *path, const char *suffixes)
{
    const char *dot = strrchr(path, '.');
    g_autofree char *lower = g_ascii_strdown(dot ? dot + 1 : "", -1);
    return code_token_among(&(code_token){lower, .length = (uint32_t)strlen(lower)}, suffixes);
}

/* Not ".C": GCC takes that for C++, but in firmware it is C from DOS. */
bool code_path_is_cpp(const char *path)
{
    return code_path_ends_among(path, "cc cpp cxx c++ hh hpp hxx h++ ino inl ipp tcc tpp");
}

bool code_path_is_source(const char *path)
{
    return code_path_ends_among(path, "c h") || code_path_is_cpp(path);
}

static bool refuse(const char *path, const char *problem, ferrule_error *error)
{
    return error_set(error, FERRULE_INVALID, "cannot read %s: %s", path, problem);
}

static bool check_size(const char *path, size_t size, size_t limit, ferrule_error *error)
{
    return size <= limit || error_set(error, FERRULE_INVALID, "cannot read %s: it is over %zu MiB",
                                      path, limit >> 20);
}

bool code_check_content(const char *path, GBytes *content, size_t limit, ferrule_error *error)
{
    gsize size;
    const char *data = g_bytes_get_data(content, &size);
    return check_size(path, size, limit, error) &&
           (!size || !memchr(data, '\0', size) ||
            refuse(path, "it holds NUL bytes; if it is UTF-16, save it as UTF-8", error));
}

static bool check_file(const char *path, size_t limit, ferrule_error *error)
{
    struct stat about;
    if (stat(path, &about) != 0)
        return refuse(path, g_strerror(errno), error);
    return S_ISREG(about.st_mode) ? check_size(path, (size_t)about.st_size, limit, error)
                                  : refuse(path, "it is not a regular file", error);
}

GBytes *code_read_bytes(const char *path, size_t limit, ferrule_error *error)
{
    char *data;
    gsize size;
    g_autoptr(GError) failure = NULL;
    if (!check_file(path, limit, error))
        return NULL;
    if (g_file_get_contents(path, &data, &size, &failure))
        return g_bytes_new_take(data, size);
    refuse(path, failure->message, error);
    return NULL;
}

GBytes *code_read_file(const char *path, size_t limit, ferrule_error *error)
{
    g_autoptr(GBytes) content = code_read_bytes(path, limit, error);
    return content && code_check_content(path, content, limit, error) ? g_steal_pointer(&content)
                                                                      : NULL;
}

char *code_source_text(const char *content, size_t size)
{
    bytes plain = bytes_unmarked((bytes){(const uint8_t *)content, size});
    char *text = g_utf8_make_valid(size ? (const char *)plain.data : "", (gssize)plain.size);
    for (char *at = text; (at = strchr(at, '\r')); at++) {
        if (at[1] != '\n')
            *at = '\n'; /* compilers end a line at a lone carriage return */
    }
    return text;
}

char *code_read_text(const char *path, size_t limit, ferrule_error *error)
{
    g_autoptr(GBytes) content = code_read_file(path, limit, error);
    return content ? code_source_text(g_bytes_get_data(content, NULL), g_bytes_get_size(content))
                   : NULL;
}
