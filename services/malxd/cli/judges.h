/* Scores files on every core. One thread submits them, and collects the verdicts. */
#ifndef MALXD_CLI_JUDGES_H
#define MALXD_CLI_JUDGES_H

#include "services/malxd/scan.h"

typedef struct judges judges;
typedef struct hearing hearing;

/* Borrows both. */
judges *judges_new(const scanner *reader, const pb_malware_query *query);

/* Collect every verdict first. */
void judges_free(judges *panel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(judges, judges_free)

/* `content` need not outlast the call. It waits while too many bytes are ahead of these. */
hearing *judges_submit(judges *panel, bytes content);

/* Waits for the verdict, and ends the hearing. */
json_t *judges_await(judges *panel, hearing *file);

#endif
