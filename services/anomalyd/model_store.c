#include "services/anomalyd/model_store.h"

#include "common/runtime/log.h"
#include "services/anomalyd/lab/model.h"

enum { PIECE_BYTES = 512 * 1024, DIGEST_DIGITS = 64 };

static char *digest_of(bytes file)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, file.data, file.size);
}

static bool is_digest(const char *text)
{
    return strspn(text, "0123456789abcdef") == DIGEST_DIGITS && !text[DIGEST_DIGITS];
}

bool model_store_ensure(bus *link, ferrule_error *error)
{
    const stream_plan plan = {.name = STREAM_MODELS,
                              .subject = SUBJECT_MODELS ">",
                              .max_megabytes = 256,
                              .refuse_when_full = true,
                              .latest_only = true};
    return stream_ensure(link, &plan, error);
}

char *model_store_put(bus *link, bytes file, ferrule_error *error)
{
    g_autofree char *digest = digest_of(file);
    bytes_reader rest = {.rest = file};
    for (unsigned index = 0; rest.rest.size; index++) {
        g_autofree char *subject = g_strdup_printf(SUBJECT_MODELS "%s.%u", digest, index);
        bytes piece = bytes_read(&rest, MIN(rest.rest.size, PIECE_BYTES));
        if (stream_append(link, subject, piece, &(uint64_t){STREAM_ANY}, error) != STREAM_STORED)
            return NULL;
    }
    return g_steal_pointer(&digest);
}

GByteArray *model_store_get(bus *link, const char *digest, ferrule_error *error)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    for (unsigned index = 0; is_digest(digest) && file->len <= LAB_MODEL_MAX_BYTES; index++) {
        g_autofree char *subject = g_strdup_printf(SUBJECT_MODELS "%s.%u", digest, index);
        g_autoptr(GByteArray) piece = NULL;
        if (!stream_get_last(link, STREAM_MODELS, subject, &(uint64_t){0}, &piece, error))
            return NULL;
        if (!piece || piece->len == 0)
            break;
        buffer_append(file, bytes_of_array(piece));
    }
    g_autofree char *found = digest_of(bytes_of_array(file));
    if (strcmp(found, digest) == 0)
        return g_steal_pointer(&file);
    error_format(error, FERRULE_INVALID,
                 "model %.12s is missing from the bus, or altered; load it again", digest);
    return NULL;
}

void model_store_drop(bus *link, const char *digest)
{
    g_autofree char *subject = g_strconcat(SUBJECT_MODELS, digest, ".*", NULL);
    ferrule_error error;
    if (is_digest(digest) && !stream_purge(link, STREAM_MODELS, subject, 0, &error))
        log_warning("cannot remove an old model", "reason", error.message);
}
