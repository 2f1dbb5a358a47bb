#ifndef TOPICS_ENGLISH_H
#define TOPICS_ENGLISH_H

#include "common/sdk/core/bytes.h"

/* Whether a word in lower case is English, or two English words run together. */
bool english_has(bytes word);

#endif
