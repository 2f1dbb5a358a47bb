/* The macros in force at one point of a file, and their expansion. */
#ifndef CODE_MACROS_H
#define CODE_MACROS_H

#include "services/vulnd/code/arena.h"
#include "services/vulnd/code/token.h"

typedef struct {
    const code_token *at, *end;
} token_span;

static inline token_span token_span_of(const GArray *tokens)
{
    const code_token *first = (const code_token *)(void *)tokens->data;
    return (token_span){first, first + tokens->len};
}

static inline bool token_is_mark(const code_token *token, char mark)
{
    return token->length == 1 && token->text[0] == mark;
}

static inline code_token token_of(code_token_kind kind, const char *text, uint32_t line)
{
    return (code_token){text, (uint32_t)strlen(text), line, .spaces = 1, .kind = (uint8_t)kind};
}

static inline GArray *token_array_new(void)
{
    return g_array_new(TRUE, FALSE, sizeof(code_token));
}

typedef struct macros macros;

/* Expansion stops once it has handled `budget` tokens, so that no file can blow up. */
macros *macros_new(arena *pool, size_t budget);
void macros_free(macros *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(macros, macros_free)

/* `definition` is what follows #define, and is borrowed. */
void macros_define(macros *table, token_span definition);
void macros_undefine(macros *table, const code_token *name);

/* Has the name stand as it is written, whatever defines it. */
void macros_keep(macros *table, const char *name);

typedef enum { MACRO_UNHEARD_OF, MACRO_UNDEFINED, MACRO_DEFINED } macro_state;
macro_state macros_state(const macros *table, const code_token *name);

/* Appends the expansion of `input` to `out`. */
void macros_expand(macros *table, token_span input, GArray *out);

bool macros_exhausted(const macros *table);

#endif
