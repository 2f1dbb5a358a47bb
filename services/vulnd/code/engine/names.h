/* What an identifier suggests by the words in it. */
#ifndef CODE_NAMES_H
#define CODE_NAMES_H

#include <stdbool.h>

/* Whether a word of the name, split at underscores, digits and capitals, is among `words`. */
bool name_has_word(const char *name, const char *words);

/* A password, key or token itself, rather than its length, hash, file or prompt. */
bool name_is_credential(const char *name);

/* A key of unstated purpose, which may be a map's. */
bool name_is_key(const char *name);

bool name_protects_secret(const char *name);
bool name_may_synchronise(const char *name);
bool name_never_returns(const char *name);
bool name_is_macro(const char *name);

#endif
