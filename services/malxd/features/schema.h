/* What a row's columns are: their names, their meaning, and the values that they can take. */
#ifndef MALXD_SCHEMA_H
#define MALXD_SCHEMA_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef enum {
    FEATURE_FREE,
    FEATURE_TIED,     /* it cannot change alone: a share of a whole, say, or the processor type */
    FEATURE_CONSTANT, /* the same in every PE file */
} feature_role;

typedef struct {
    double least, most;
    bool whole; /* only integers */
    feature_role role;
} feature_domain;

typedef struct {
    const char *name;
    const char *words;
    feature_domain domain;
} schema_feature;

typedef enum { SCHEMA_OTHER, SCHEMA_EMBER2, SCHEMA_EMBER3 } schema_family;

typedef struct {
    schema_family family;
    size_t count;
    schema_feature *features;
    GHashTable *positions;
    GStringChunk *texts;
} schema;

/* All of an EMBER version's features. Those of version 2 are named "v2.…". */
schema *schema_new_ember(schema_family family);

/* Features of these names, which end with NULL: EMBER's if they all are, and else unbounded. */
schema *schema_new_named(const char *const *names);

/* Features with no names, known by their number: EMBER's if that fits, and else "f0", "f1"… */
schema *schema_new_unnamed(size_t count);

/* The features that match any of `patterns`; all, if that is NULL. Each pattern must match some. */
MUST_CHECK schema *schema_select(const schema *all, const char *const *patterns,
                                 ferrule_error *error);
void schema_free(schema *columns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(schema, schema_free)

/* Sets `marks` for each feature that a pattern matches. A pattern is a name, with * and ? as
 * wildcards; or a group, such as "header"; or "report", for the groups general, header, strings and
 * directories; or several of these with commas between. `patterns` ends with NULL, or is NULL. */
MUST_CHECK bool schema_mark(const schema *columns, const char *const *patterns, bool *marks,
                            ferrule_error *error);

/* The position of that feature, in either case, or -1. */
int schema_find(const schema *columns, const char *name);

/* As "EMBER v3 (2568 features)". Free it with g_free. */
char *schema_describe(const schema *columns);

/* For each of a model's features, its position in `source`. Free it with g_free. If one is not
 * there, the error names both kinds of feature. */
MUST_CHECK size_t *schema_locate(const schema *model, const schema *source, const char *source_name,
                                 ferrule_error *error);

static inline void schema_gather(const float *source, const size_t *positions, size_t count,
                                 float *row)
{
    for (size_t index = 0; index < count; index++)
        row[index] = source[positions[index]];
}

/* For catalogue.c, which lists EMBER's features. */
void schema_add(schema *columns, const char *name, const char *words, feature_domain domain);
void catalogue_ember2(schema *columns);
void catalogue_ember3(schema *columns);

#endif
