/* The values of C's literals and operators. */
#ifndef CODE_LITERAL_H
#define CODE_LITERAL_H

#include <glib.h>

#include "services/vulnd/code/syntax.h"

typedef struct {
    int64_t integer; /* INT64_MAX stands for anything larger */
    double real;
    bool is_real, is_unsigned, is_long;
} number_literal;

number_literal literal_number(const char *text, size_t length);

/* `text` has its quotes and any prefix, here and below. */
int64_t literal_character(const char *text, size_t length);
void literal_append_string(GString *out, const char *text, size_t length);

/* The binary operator so spelt; or OP_NONE. */
code_operator literal_operator(const char *text, size_t length);

/* Applies a binary operator. Overflow wraps, and what C leaves undefined otherwise gives 0. */
int64_t literal_fold(code_operator op, int64_t left, int64_t right);

#endif
