/* Many changes from one file, shown first and then made as one command, so that all happen or none.
 * Each remembers where in the file it came from. */
#ifndef KEYD_CLI_PLAN_H
#define KEYD_CLI_PLAN_H

#include "services/keyd/cli/intake.h"
#include "services/keyd/cli/orders.h"

typedef struct {
    char *file;
    char *out; /* the folder for new members' identities */
    gboolean dry_run, yes;
} plan_options;

#define PLAN_OPTIONS(given)                                                                        \
    {                                                                                              \
        "out",                                                                                     \
        'o',                                                                                       \
        0,                                                                                         \
        G_OPTION_ARG_FILENAME,                                                                     \
        &(given).out,                                                                              \
        "The folder for new members' identities",                                                  \
        "FOLDER"},                                                                                 \
        {"dry-run",                                                                                \
         'n',                                                                                      \
         0,                                                                                        \
         G_OPTION_ARG_NONE,                                                                        \
         &(given).dry_run,                                                                         \
         "Show what would change, and change nothing",                                             \
         NULL},                                                                                    \
    {                                                                                              \
        "yes", 'y', 0, G_OPTION_ARG_NONE, &(given).yes, "Do not ask, even at a terminal", NULL     \
    }

typedef struct {
    admin_session *session;
    const plan_options *options;
    GPtrArray *reports;   /* pb_member_report, of everyone */
    GHashTable *existing; /* name -> the report of a member that is not revoked */
    GHashTable *revoked;  /* the names that only revoked members have had */
    GHashTable *named; /* name -> the kind that the file gave, for each member that it has named */
    GHashTable *spellings; /* each of all those names in lower case -> as it is written */
    intake *newcomers;
    pb_admin_command *order; /* theirs */
    GPtrArray *origins;      /* one for each change */
} plan;

MUST_CHECK plan *plan_new(admin_session *session, const plan_options *options,
                          ferrule_error *error);
void plan_free(plan *work);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plan, plan_free)

/* Says where the changes added since the last call came from. */
void plan_attribute(plan *work, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds the member unless it exists. A `kind` of 0 means a token. */
MUST_CHECK bool plan_want_member(plan *work, const char *name, uint32_t kind, ferrule_error *error);

MUST_CHECK bool plan_carry_out(plan *work, const command_line *line, ferrule_error *error);

#endif
