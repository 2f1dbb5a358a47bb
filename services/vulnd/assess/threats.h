/* What follows from a weakness: the ways it is attacked, and what can be done about it. */
#ifndef ASSESS_THREATS_H
#define ASSESS_THREATS_H

#include "services/vulnd/attack/classes.h"
#include "services/vulnd/data/store.h"

typedef struct threats threats;

/* Reads the CWE and CAPEC catalogues, if the store has them. */
threats *threats_load(store *data);
void threats_free(threats *known);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(threats, threats_free)

/* Its short name if it has one, such as "SQL Injection"; "" if it is not in the catalogue. */
json_t *threats_weakness_name(const threats *known, unsigned cwe);

/* Its gravest patterns: [{"id", "name", "severity", "likelihood", "inherited_from", "mitigation"}].
 * A weakness that CAPEC links to none has its nearest ancestor's. */
json_t *threats_patterns(const threats *known, unsigned cwe);

/* Likewise [{"phases", "text", "inherited_from"}], first those that need no change of code. */
json_t *threats_mitigations(const threats *known, unsigned cwe);

attack_set threats_classes(const threats *known, unsigned cwe);

#endif
