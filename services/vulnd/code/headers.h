/* Where source files come from, and what #include finds. Each header is read once, however many
 * files include it. Thread-safe once every path has been added. */
#ifndef CODE_HEADERS_H
#define CODE_HEADERS_H

#include "services/vulnd/code/unit.h"

/* A file's content, or NULL. */
typedef GBytes *(*code_file_reader)(const char *path, void *context);

code_headers *code_headers_new(code_file_reader read, void *context);
void code_headers_free(code_headers *headers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_headers, code_headers_free)

/* Lets #include find a file by the end of its path, with no -I. */
void code_headers_add(code_headers *headers, const char *path);

typedef struct {
    char *path;
    GArray *directives; /* of code_token: the file's lines that start with # */
    char *text;         /* that they borrow */
} code_header;

/* NULL if there is none. A scanned file must not get a key or password file read and sent on, so
 * only names that end as source does, or in .inc or .def, are headers. */
const code_header *code_headers_at(code_headers *headers, const char *path);

/* Looks beside `includer` if the name was quoted, then in `folders`, then among the added paths,
 * nearest first; a quoted name matches those in either case, as on Windows. NULL if it is nowhere,
 * as a system header usually is. */
const code_header *code_headers_find(code_headers *headers, const char *name, bool quoted,
                                     const char *includer, const char *const *folders);

/* The path without "." and "..", still relative if it was. Free it with g_free. */
char *code_path_tidy(const char *path);

/* How many leading folders two paths share. */
size_t code_path_kinship(const char *a, const char *b);

#endif
