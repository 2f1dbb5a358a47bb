/* What a scan found, and what it could not decide. Every string is owned, and is valid UTF-8. */
#ifndef CODE_FINDING_H
#define CODE_FINDING_H

#include "services/vulnd/code/unit.h"

/* Low ones are the engine's uncertain findings: hidden by default, and the material of triage. */
typedef enum { CONFIDENCE_LOW, CONFIDENCE_MEDIUM, CONFIDENCE_HIGH } code_confidence;

/* One step on the way to a finding. */
typedef struct {
    char *path;
    uint32_t line;
    char *note;
} code_step;

typedef struct {
    char *rule;   /* "use-after-free". One rule has one CWE, title and hint. */
    unsigned cwe; /* 0 if there is none */
    char *title;
    char *hint; /* how to fix it */
    code_confidence confidence;
    char *message;
    char *path;
    char *function; /* or NULL */
    uint32_t line;
    GArray *steps; /* of code_step, ending before the finding's own line */
    char *review;  /* a second pass's opinion, shown beside the finding; or NULL */

    /* The scan fills these in last. */
    char *excerpt;     /* the line itself */
    char *fingerprint; /* survives renamed files and shifted lines */
    char *suppression; /* the reason given in the source, perhaps empty; NULL if not suppressed */
    bool in_baseline;
} code_finding;

/* Lines that have no verdict, or that were left out. */
typedef struct {
    char *path;
    char *function; /* or NULL */
    uint32_t first_line, last_line;
    char *reason;
} code_omission;

typedef struct {
    GPtrArray *findings;  /* of code_finding */
    GArray *undetermined; /* of code_omission: an analysis failed, or saw only a part */
    GArray *skipped;      /* of code_omission: #if branches and the like */
    size_t files, lines, functions;
} code_results;

code_results *code_results_new(void);
void code_results_free(code_results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_results, code_results_free)

typedef struct {
    const char *id;
    unsigned cwe;
    const char *title;
    const char *hint;
} code_rule;

/* Adds a finding, which `results` owns, and copies everything. `function` may be NULL. */
code_finding *code_results_add(code_results *results, const code_rule *rule,
                               code_confidence confidence, const char *path, const char *function,
                               uint32_t line, const char *message);
void code_finding_add_step(code_finding *finding, const char *path, uint32_t line,
                           const char *note);

void code_results_undetermined(code_results *results, const code_function *function,
                               const char *reason);

GArray *code_omissions_new(void);

/* Orders two code_omission by place. */
int code_omission_compare(const void *left, const void *right);

/* Appends to `undetermined` or `skipped`. `function` may be NULL; lines of 0 mean the whole file.
 */
void code_omit(GArray *omissions, const char *path, const char *function, uint32_t first_line,
               uint32_t last_line, const char *reason);

/* Moves everything from `part` into `results`. */
void code_results_merge(code_results *results, code_results *part);

/* Sorts by place, and keeps the surest of the findings of one rule on one line. */
void code_results_settle(code_results *results);

/* "low", "medium" or "high". */
const char *code_confidence_name(code_confidence confidence);

#endif
