/* Tables of devices: a row for each vulnerability, with the device's features and its weaknesses.
 */
#ifndef ATTACK_DEVICES_H
#define ATTACK_DEVICES_H

#include "services/vulnd/attack/classes.h"
#include "services/vulnd/data/catalogue.h"

/* What a model learns from: "brand=netgear" and "cwe=284" with the value 1, or "price". */
typedef struct {
    char *name;
    float value;
} device_feature;

#define DEVICE_WEAKNESS_PREFIX "cwe="

typedef struct {
    size_t line;
    char *title;      /* for a person */
    char *identity;   /* equal for rows whose devices have the same features */
    GArray *features; /* of device_feature */
    GArray *pillars;  /* of its weaknesses, each once */
    attack_set labels;
} device_row;

device_row *device_row_new(void);
void device_row_free(device_row *row);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(device_row, device_row_free)

/* Adds the pillars of "CWE-79; CWE-664". An empty catalogue serves for pillars themselves. */
MUST_CHECK bool device_row_add_weaknesses(device_row *row, const char *list,
                                          const catalogue *weaknesses, ferrule_error *error);

/* What the plain lookup gives. */
attack_set device_row_lookup(const device_row *row);

/* An array of at least one device_row. If `labelled`, each attack class must have a column. */
MUST_CHECK GPtrArray *devices_read(const char *path, bool labelled, const catalogue *weaknesses,
                                   ferrule_error *error);
MUST_CHECK GPtrArray *devices_parse(bytes content, const char *name, bool labelled,
                                    const catalogue *weaknesses, ferrule_error *error);

#endif
