/* The tokens of C and C++, before preprocessing. Comments are dropped. */
#ifndef CODE_TOKEN_H
#define CODE_TOKEN_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    TOKEN_END,
    TOKEN_NAME, /* keywords too */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_CHARACTER,
    TOKEN_PUNCTUATION,
} code_token_kind;

typedef struct {
    const char *text; /* points into the source; not terminated */
    uint32_t length;
    uint32_t line;
    uint16_t spaces; /* the width of the gap before it */
    uint8_t kind;
    bool starts_line;
} code_token;

/* A token costs some hundred bytes while it is parsed. SQLite, as one file, has about a million. */
enum { CODE_MOST_TOKENS = 4 * 1000 * 1000 };

/* An array of code_token, which borrow `text`, with a TOKEN_END past the last. Any bytes are
 * accepted. It ends early once it holds more than CODE_MOST_TOKENS. */
GArray *code_tokenise(const char *text, size_t size, uint32_t first_line);

static inline bool code_token_is(const code_token *token, const char *text)
{
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

/* Whether it is one of `words`, which are separated by single spaces. */
bool code_token_among(const code_token *token, const char *words);

bool code_token_is_keyword(const code_token *token);

#endif
