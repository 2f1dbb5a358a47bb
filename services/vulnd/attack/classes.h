/* The eight classes into which Rivera and others group CAPEC's attack patterns, and the plain
 * lookup that gives them for a weakness. It needs no model. */
#ifndef ATTACK_CLASSES_H
#define ATTACK_CLASSES_H

#include <stdbool.h>

/* In the order of the kill chain. */
typedef enum {
    ATTACK_INFORMATION_GATHERING,
    ATTACK_SOCIAL_ENGINEERING,
    ATTACK_INJECTION,
    ATTACK_STATE,
    ATTACK_FUNCTION_ABUSE,
    ATTACK_BRUTE_FORCE,
    ATTACK_ILLEGAL_ACCESS,
    ATTACK_DATA_MANIPULATION,
    ATTACK_CLASSES,
} attack_class;

/* Bit n stands for class n. A device's set is the union of those of its weaknesses. */
typedef unsigned attack_set;

static inline bool attack_set_has(attack_set classes, unsigned member)
{
    return classes >> member & 1;
}

/* "Brute Force" */
const char *attack_class_name(attack_class kind);

/* The stage of the kill chain at which the class is used: "exploitation". */
const char *attack_class_stage(attack_class kind);

/* Whether a CWE is one of the ten roots of view 1000. */
bool attack_is_pillar(unsigned cwe);

/* The classes for a pillar; 0 for any other id. The source
 * covers six of the ten pillars. For the rest 0 means "not known", never "no attack". */
attack_set attack_lookup(unsigned pillar);

#endif
