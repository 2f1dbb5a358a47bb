/* The options that the lab's commands share. */
#ifndef LAB_OPTIONS_H
#define LAB_OPTIONS_H

#include "services/anomalyd/lab/train.h"

#define OPTION_COLUMN(target)                                                                      \
    {                                                                                              \
        "column", 0, 0, G_OPTION_ARG_STRING, target, "The sensor's column, if there are several",  \
            "NAME"                                                                                 \
    }
#define OPTION_SEED(target)                                                                        \
    {                                                                                              \
        "seed", 0, 0, G_OPTION_ARG_INT64, target, "Decides every random choice (default: 1)", "N"  \
    }
#define OPTION_REPORT(target)                                                                      \
    {                                                                                              \
        "report", 0, 0, G_OPTION_ARG_FILENAME, target, "Also write an HTML report with plots",     \
            "FILE"                                                                                 \
    }
#define OPTION_SECONDS(target)                                                                     \
    {                                                                                              \
        "seconds", 0, 0, G_OPTION_ARG_DOUBLE, target,                                              \
            "Processor time for one auto model's search (default: 60)", "N"                        \
    }
#define OPTION_PAIRS(target)                                                                       \
    {                                                                                              \
        "pairs", 0, 0, G_OPTION_ARG_INT, target,                                                   \
            "Clean and faulty windows to learn from (default: 2000, and 1000 a cell)", "N"         \
    }

#define FAULTS_HELP "all, strong, or a list such as drift,spike:8"

enum { DEFAULT_SEED = 1, DEFAULT_SECONDS = 60 };

/* Finds `given` among `names`, which end with NULL. */
MUST_CHECK bool option_choice(const char *option, const char *given, const char *const *names,
                              unsigned *choice, ferrule_error *error);

MUST_CHECK bool option_range(const char *option, double given, double lowest, double highest,
                             ferrule_error *error);

MUST_CHECK bool option_kind(const char *option, const char *given, fault_kind *kind,
                            ferrule_error *error);

/* Reads --faults. A kind alone stands for all of its intensities in the grid. */
MUST_CHECK bool option_faults(const char *given, cell_list *list, ferrule_error *error);

/* Checks --pairs, --trials and --seconds, and puts them in the plan. */
MUST_CHECK bool option_effort(int pairs, int trials, double seconds, training_plan *plan,
                              ferrule_error *error);

/* Fails if `path`, which may be NULL, cannot be written or is the file `input`. A long job asks
 * before it starts. */
MUST_CHECK bool option_output(const char *path, const char *input, ferrule_error *error);

#endif
