#ifndef MALXD_PE_ORDINAL_H
#define MALXD_PE_ORDINAL_H

#include <stdbool.h>
#include <stdint.h>

/* Whether the library's ordinals are well known. Sets `name`, to NULL if this one has none. */
bool pe_ordinal_name(const char *library, uint64_t ordinal, const char **name);

#endif
