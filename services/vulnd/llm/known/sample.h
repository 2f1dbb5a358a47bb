/* A function whose state is known. */
#ifndef LLM_SAMPLE_H
#define LLM_SAMPLE_H

#include "common/sdk/member/json.h"

/* No text is NULL: one that the data lacks is empty. */
typedef struct {
    char *code;
    char *fixed; /* the same function after the fix; with it, the sample is a pair */
    char *name;
    char *advisory; /* "CVE-2022-3103" */
    char *commit;   /* of the fix */
    char *note;     /* what was wrong */
    unsigned cwe;   /* or 0 */
    bool vulnerable;
} sample;

void sample_free(sample *item);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sample, sample_free)

/* An empty array that owns the samples put in it. */
GPtrArray *samples_new(void);

static inline bool sample_is_pair(const sample *item)
{
    return *item->fixed != '\0';
}

/* The number in "CWE-787", "cwe-078" or "787"; or 0. */
unsigned sample_parse_cwe(const char *text);

/* Adds the C and C++ functions of Devign, BigVul, PrimeVul, SVEN or LinuxVul, or of a file in
 * Ferrule's own form. `path` is JSON, JSON lines, CSV, or a folder of those. */
MUST_CHECK bool samples_read(const char *path, GPtrArray *samples, ferrule_error *error);

/* The same from a stream, which stays open. */
MUST_CHECK bool samples_read_stream(FILE *stream, const char *name, GPtrArray *samples,
                                    ferrule_error *error);

/* Adds a pair for each function that differs between two versions of a file or tree. Each takes
 * its advisory, CWE and note from `fix`. */
MUST_CHECK bool samples_from_change(const char *before, const char *after, const sample *fix,
                                    GPtrArray *samples, ferrule_error *error);

#endif
