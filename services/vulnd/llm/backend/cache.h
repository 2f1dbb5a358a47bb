/* Valid replies on disk, a file each, named by a hash of the URL and the whole request. A run that
 * was stopped therefore resumes where it was, and unchanged code costs nothing the next time. Any
 * number of processes may share the folder, and any file in it may be deleted. */
#ifndef LLM_CACHE_H
#define LLM_CACHE_H

#include "common/sdk/member/json.h"

char *llm_cache_path(const char *folder, const char *url, const char *body);

/* NULL if it is absent or damaged. */
json_t *llm_cache_get(const char *path);
MUST_CHECK bool llm_cache_put(const char *path, json_t *content, ferrule_error *error);

#endif
