/* The folder in which a sync gathers its files, and its record of how far each source has come. */
#ifndef DATA_SYNC_STAGING_H
#define DATA_SYNC_STAGING_H

#include "common/io/report/progress.h"
#include "common/sdk/member/file.h"
#include "common/sdk/member/json.h"

typedef struct {
    char *folder;
    file_descriptor lock;
    json_t *record;
    GPtrArray *files; /* the paths to import */
    progress *bar;
} staging;

/* Fails if another sync has it. `afresh` lists the sources whose notes are to go, or is NULL. */
MUST_CHECK staging *staging_open(const char *store_folder, const char *const *afresh,
                                 ferrule_error *error);
void staging_close(staging *area);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(staging, staging_close)

/* A source's part of the record, to read and change. It starts empty whenever the URL changes. */
json_t *staging_notes(staging *area, const char *source, const char *url);
MUST_CHECK bool staging_save(const staging *area, ferrule_error *error);

static inline int64_t note_get(const json_t *notes, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(notes, key));
    return CLAMP(value, 0, INT64_C(1) << 47);
}

static inline void note_set(json_t *notes, const char *key, int64_t value)
{
    json_object_set_new(notes, key, json_integer(value));
}

#endif
