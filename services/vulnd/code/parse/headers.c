#include "services/vulnd/code/headers.h"

#include "services/vulnd/code/parse/macros.h"

struct code_headers {
    code_file_reader read;
    void *context;
    GHashTable *by_base_name; /* to a GPtrArray of paths */
    GMutex lock;
    GHashTable *loaded; /* path to code_header, or to NULL if there is no such file */
};

static void free_header(void *element)
{
    code_header *header = element;
    if (!header)
        return;
    g_array_unref(header->directives);
    g_free(header->text);
    g_free(header->path);
    g_free(header);
}

code_headers *code_headers_new(code_file_reader read, void *context)
{
    code_headers *headers = g_new0(code_headers, 1);
    headers->read = read;
    headers->context = context;
    headers->by_base_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    headers->loaded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_header);
    g_mutex_init(&headers->lock);
    return headers;
}

void code_headers_free(code_headers *headers)
{
    if (!headers)
        return;
    g_hash_table_unref(headers->by_base_name);
    g_hash_table_unref(headers->loaded);
    g_mutex_clear(&headers->lock);
    g_free(headers);
}

static char *lower_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return g_ascii_strdown(slash ? slash + 1 : path, -1);
}

void code_headers_add(code_headers *headers, const char *path)
{
    g_autofree char *base = lower_base_name(path);
    GPtrArray *paths = g_hash_table_lookup(headers->by_base_name, base);
    if (!paths) {
        paths = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(headers->by_base_name, g_steal_pointer(&base), paths);
    }
    g_ptr_array_add(paths, g_strdup(path));
}

char *code_path_tidy(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (char **part = parts; *part; part++) {
        bool can_go_up = kept->len && !g_str_equal(kept->pdata[kept->len - 1], "..");
        if (g_str_equal(*part, "..") && can_go_up)
            g_ptr_array_set_size(kept, (gint)kept->len - 1);
        else if (**part && !g_str_equal(*part, "."))
            g_ptr_array_add(kept, *part);
    }
    g_ptr_array_add(kept, NULL);
    g_autofree char *joined = g_strjoinv("/", (char **)kept->pdata);
    return *path == '/' ? g_strconcat("/", joined, NULL) : g_strdup(*joined ? joined : ".");
}

size_t code_path_kinship(const char *a, const char *b)
{
    size_t folders = 0;
    for (; *a && *a == *b; a++, b++)
        folders += *a == '/';
    return folders;
}

static code_header *read_header(const code_headers *headers, const char *path)
{
    bool is_header = code_path_is_source(path) || g_str_has_suffix(path, ".inc") ||
                     g_str_has_suffix(path, ".def");
    g_autoptr(GBytes) content = is_header ? headers->read(path, headers->context) : NULL;
    if (!content || !g_bytes_get_size(content))
        return NULL;
    code_header *header = g_new(code_header, 1);
    header->path = g_strdup(path);
    header->text = code_source_text(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    header->directives = token_array_new();
    g_autoptr(GArray) tokens = code_tokenise(header->text, strlen(header->text), 1);
    bool in_directive = false;
    for (token_span rest = token_span_of(tokens); rest.at < rest.end; rest.at++) {
        if (rest.at->starts_line)
            in_directive = token_is_mark(rest.at, '#');
        if (in_directive)
            g_array_append_vals(header->directives, rest.at, 1);
    }
    return header;
}

static const code_header *load(code_headers *headers, const char *folder, const char *name)
{
    g_autofree char *joined = g_build_filename(folder, name, NULL);
    g_autofree char *path = code_path_tidy(joined);
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&headers->lock);
    void *header;
    if (!g_hash_table_lookup_extended(headers->loaded, path, NULL, &header)) {
        header = read_header(headers, path);
        g_hash_table_insert(headers->loaded, g_steal_pointer(&path), header);
    }
    return header;
}

const code_header *code_headers_at(code_headers *headers, const char *path)
{
    return load(headers, "", path);
}

static bool ends_in(const char *path, const char *name)
{
    size_t whole = strlen(path), length = strlen(name);
    return whole >= length && g_ascii_strcasecmp(path + whole - length, name) == 0 &&
           (whole == length || path[whole - length - 1] == '/');
}

static const char *nearest(const code_headers *headers, const char *name, bool any_case,
                           const char *includer)
{
    g_autofree char *base = lower_base_name(name), *tidy = code_path_tidy(name);
    const GPtrArray *paths = g_hash_table_lookup(headers->by_base_name, base);
    const char *best = NULL, *ending = tidy;
    while (g_str_has_prefix(ending, "../"))
        ending += strlen("../");
    for (guint i = 0; paths && i < paths->len; i++) {
        const char *path = paths->pdata[i];
        /* <Time.h> is a library's own, and must not stand in for the system's <time.h>. */
        bool matches = ends_in(path, ending) && (any_case || g_str_has_suffix(path, ending));
        if (matches &&
            (!best || code_path_kinship(path, includer) > code_path_kinship(best, includer)))
            best = path;
    }
    return best;
}

const code_header *code_headers_find(code_headers *headers, const char *name, bool quoted,
                                     const char *includer, const char *const *folders)
{
    g_autofree char *beside = g_path_get_dirname(includer);
    const code_header *header = quoted ? load(headers, beside, name) : NULL;
    for (; !header && folders && *folders; folders++)
        header = load(headers, *folders, name);
    const char *path = header ? NULL : nearest(headers, name, quoted, includer);
    return path ? code_headers_at(headers, path) : header;
}
