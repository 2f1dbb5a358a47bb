/* Finds a BERT model by the name that a user gives. */
#ifndef TEXT_HUB_H
#define TEXT_HUB_H

#include "common/ml/text/bert.h"

/* `name` is a folder or, failing that, a model on Hugging Face, which is downloaded once into the
 * user's cache with progress on stderr. HF_ENDPOINT names a mirror, and HF_TOKEN a token. */
MUST_CHECK bert *hub_open_bert(const char *name, ferrule_error *error);

#endif
