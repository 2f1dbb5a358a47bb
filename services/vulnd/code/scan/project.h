/* A plan's files, parsed and analysed on several threads. The results do not depend on how many. */
#ifndef CODE_PROJECT_H
#define CODE_PROJECT_H

#include "services/vulnd/code/scan/plan.h"

typedef struct code_project code_project;

typedef enum {
    PROJECT_DIRECTIVES, /* only to find the headers */
    PROJECT_PLAIN,      /* one configuration of each file */
    PROJECT_THOROUGH,   /* also a second, where the first skips code and the build is unknown */
} project_depth;

/* Adds the headers that the files include to the plan, as context. */
code_project *code_project_parse(code_plan *plan, project_depth depth);
void code_project_free(code_project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_project, code_project_free)

/* The code_unit of each file to report on; and after it, if it has a second configuration, one with
 * the functions that only that has. Call it once. The project owns them; unref the array. */
GPtrArray *code_project_units(code_project *project);

/* Findings of every confidence. */
code_results *code_project_analyse(code_project *project);

#endif
