/* Makes counterfeit topics as the paper of docs/topics.md does: tokenise a real one, mask some of
 * its pieces, have BERT fill them in, and rebuild the text. */
#ifndef TOPICS_FORGER_H
#define TOPICS_FORGER_H

#include "common/ml/text/bert.h"

typedef struct {
    char *model; /* a folder or a Hugging Face name; NULL for the default */
    double mask_share;
    int epochs;
    gint64 seed;
} forger_options;

enum { FORGER_OPTION_ENTRIES = 4 };

/* Sets the defaults, and writes the command-line options that change them. */
void forger_options_init(forger_options *options, GOptionEntry entries[FORGER_OPTION_ENTRIES]);

typedef struct forger forger;

MUST_CHECK forger *forger_new(const forger_options *options, ferrule_error *error);
void forger_free(forger *maker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(forger, forger_free)

/* Fine-tunes the model on these topics, and says on stderr what that gained. */
void forger_adapt(forger *maker, const GPtrArray *topics);

/* No counterfeit will be one of these, which are borrowed. */
void forger_avoid(forger *maker, const GPtrArray *topics);

/* A counterfeit of `topic`, to be freed with g_free; or NULL if the model finds none. */
char *forger_forge(forger *maker, const char *topic);

#endif
