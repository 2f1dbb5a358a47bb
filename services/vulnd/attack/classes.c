#include "services/vulnd/attack/classes.h"

#include <stddef.h>

static const struct {
    const char *name, *stage;
} classes[ATTACK_CLASSES] = {
    [ATTACK_INFORMATION_GATHERING] = {"Information Gathering", "reconnaissance"},
    [ATTACK_SOCIAL_ENGINEERING] = {"Social Engineering", "delivery"},
    [ATTACK_INJECTION] = {"Injection", "exploitation"},
    [ATTACK_STATE] = {"State Attack", "exploitation"},
    [ATTACK_FUNCTION_ABUSE] = {"Function Abuse", "exploitation"},
    [ATTACK_BRUTE_FORCE] = {"Brute Force", "exploitation"},
    [ATTACK_ILLEGAL_ACCESS] = {"Illegal Access", "installation"},
    [ATTACK_DATA_MANIPULATION] = {"Data Manipulation", "actions on objectives"},
};

#define ONLY(kind) (1U << ATTACK_##kind)

/* The rule behind the labels of Rivera and others' IoT CWE-CAPEC data set. */
static const struct {
    unsigned pillar;
    attack_set classes;
} pillars[] = {
    {284, /* access control */
     ONLY(INFORMATION_GATHERING) | ONLY(SOCIAL_ENGINEERING) | ONLY(INJECTION) |
         ONLY(ILLEGAL_ACCESS) | ONLY(DATA_MANIPULATION)},
    {664, /* control of a resource */
     ONLY(ILLEGAL_ACCESS)},
    {682, /* calculation */
     ONLY(DATA_MANIPULATION)},
    {693, /* protection mechanisms */
     ONLY(INFORMATION_GATHERING) | ONLY(SOCIAL_ENGINEERING) | ONLY(STATE) | ONLY(FUNCTION_ABUSE) |
         ONLY(BRUTE_FORCE) | ONLY(ILLEGAL_ACCESS) | ONLY(DATA_MANIPULATION)},
    {703, /* exceptional conditions */
     ONLY(ILLEGAL_ACCESS)},
    {707, /* neutralisation */
     ONLY(INJECTION) | ONLY(FUNCTION_ABUSE) | ONLY(DATA_MANIPULATION)},
    {435, 0}, /* interaction */
    {691, 0}, /* control flow */
    {697, 0}, /* comparison */
    {710, 0}, /* coding standards */
};

const char *attack_class_name(attack_class kind)
{
    return classes[kind].name;
}

const char *attack_class_stage(attack_class kind)
{
    return classes[kind].stage;
}

bool attack_is_pillar(unsigned cwe)
{
    for (size_t index = 0; index < sizeof pillars / sizeof *pillars; index++)
        if (pillars[index].pillar == cwe)
            return true;
    return false;
}

attack_set attack_lookup(unsigned pillar)
{
    for (size_t index = 0; index < sizeof pillars / sizeof *pillars; index++)
        if (pillars[index].pillar == pillar)
            return pillars[index].classes;
    return 0;
}
