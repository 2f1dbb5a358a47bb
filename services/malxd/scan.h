/* Scores PE files. The command and the service both come here. */
#ifndef MALXD_SCAN_H
#define MALXD_SCAN_H

#include <ferrule/v1/malware.pb-c.h>

#include "common/runtime/message.h"
#include "services/malxd/model/model.h"

MESSAGE_TYPE(MalwareQuery, malware_query)

#define QUESTION(name) FERRULE__V1__MALWARE_QUESTION__MALWARE_QUESTION_##name
#define CHANGE_METHOD(name) FERRULE__V1__CHANGE_METHOD__CHANGE_METHOD_##name

/* Threads may share one. */
typedef struct scanner scanner;

/* Fails if the model was made for other features. It borrows the model. */
MUST_CHECK scanner *scanner_new(const malware_model *model, ferrule_error *error);
void scanner_free(scanner *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scanner, scanner_free)

/* Writes the model's features. Fails if the file is not PE, or its headers cannot be read. */
MUST_CHECK bool scanner_read(const scanner *reader, bytes file, float *row, ferrule_error *error);

/* The verdict, as docs/malware.md describes it. */
json_t *scanner_judge(const scanner *reader, bytes file, const pb_malware_query *query);

/* For a file that has no score. `status` is "not_pe", "malformed" or "undetermined". */
json_t *verdict_unscored(const char *status, const char *reason);

bool verdict_has(const json_t *verdict, const char *key, const char *text);

/* Whether it is malformed or in the highest band, and not allowed. */
bool verdict_needs_attention(const json_t *verdict);

/* The SHA-256 of files that are known to be good. */
typedef GHashTable allow_list;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(allow_list, g_hash_table_unref)

/* Takes the hash from each line of these files, whose paths end with NULL. */
MUST_CHECK allow_list *allow_list_load(const char *const *paths, ferrule_error *error);

/* Marks the verdict as "allowed" if its file is on the list. */
void allow_list_apply(allow_list *list, json_t *verdict);

#endif
