/* One source file, parsed. It needs no build and no headers. Once made it is never changed, so
 * threads may share it. */
#ifndef CODE_UNIT_H
#define CODE_UNIT_H

#include "services/vulnd/code/source.h"
#include "services/vulnd/code/syntax.h"
#include "services/vulnd/code/token.h"

typedef struct code_flow code_flow;
typedef struct code_headers code_headers;

typedef struct {
    const char *name;
    const code_unit *unit;
    const code_type *type; /* its `members` are the parameters */
    const code_node *body;
    const code_flow *flow;
    uint32_t first_line, last_line;
    uint32_t start, end; /* in the unit's `text` */
    uint32_t slots;      /* how many parameters and locals it has */
    bool is_static;
    bool is_method;
    bool partial; /* some of it did not parse */
} code_function;

/* Lines that were left out: an #if branch, an enormous initialiser, text that did not parse. */
typedef struct {
    uint32_t first_line, last_line;
    const char *reason;
    bool is_branch;
    bool is_failure; /* and so undetermined, where the others are skipped by design */
} code_gap;

/* A macro that the file defines as one string. */
typedef struct {
    const char *name;
    const char *text;
    uint32_t line;
} code_text_macro;

struct code_unit {
    const char *path;   /* interned */
    const char *source; /* as given, made valid UTF-8 */
    /* What was parsed: valid UTF-8, line for line with the source, with no comments, directives or
     * skipped branches, and with the macros that are known expanded. */
    const char *text;
    bool is_cpp;
    bool omits_assertions; /* NDEBUG is defined */
    bool clean;            /* it parsed with no error */
    GPtrArray *functions;  /* of code_function, in the order of the source */
    GPtrArray *globals;    /* of code_variable */
    GPtrArray *constants;  /* of code_variable: enumerators */
    GPtrArray *types;      /* of code_variable: typedefs, and tags as "struct x" */
    uint32_t line_count;
    GArray *gaps;        /* of code_gap */
    GArray *text_macros; /* of code_text_macro */
    GPtrArray *written;  /* the names, other than locals, that it assigns or takes the address of */
    GPtrArray *includes; /* the paths of the headers that were read */
    struct arena *arena;
};

typedef struct {
    const char *const *defines;   /* "NAME" or "NAME=VALUE", up to a NULL; or NULL */
    const char *const *undefines; /* likewise */
    const char *const *include_folders;
    const char *const *first_headers; /* paths, as after -include */
    const char *const *kept_macros;   /* left unexpanded, since rules name them */
    code_headers *headers;            /* where #include finds files; NULL to read none */
    bool assume_features;             /* count a macro that #if tests and nothing defines as 1 */
    bool only_directives;             /* stop before parsing, to learn the unit's `includes` */
} code_parse_options;

/* Never fails: what cannot be parsed is in `gaps`. The suffix of `path` suggests the language, and
 * both grammars are tried where it is in doubt. `options` may be NULL. Thread-safe. */
code_unit *code_unit_parse(const char *path, const char *source, size_t size,
                           const code_parse_options *options);
void code_unit_free(code_unit *unit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_unit, code_unit_free)

/* Before `unit` is shared: drops the functions that another configuration of its file has too. */
void code_unit_subtract(code_unit *unit, const code_unit *other);

/* An array of code_token, which borrow from the unit. */
GArray *code_function_tokens(const code_function *function);

/* A node's text on one line, cut to about `limit` bytes. Free it with g_free. */
char *code_node_text(const code_unit *unit, const code_node *node, size_t limit);

#endif
