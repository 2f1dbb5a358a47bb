#ifndef DATA_STORE_PRIVATE_H
#define DATA_STORE_PRIVATE_H

#include "services/vulnd/data/database.h"
#include "services/vulnd/data/store.h"

#define STORE_FILE "vulnerabilities.db"
#define STORE_NO_VENDOR "novendorknown" /* the term for an entry that names none */

enum { STORE_APPLICATION = 0x46524c56 /* FRLV */, STORE_FORMAT = 1 };

struct store {
    database *base;
    char *path;
    GHashTable *products; /* by vendor, a GArray of product_row, once it has been asked for */
    GStringChunk *strings;
};

/* Fails `base` unless it is a store of this format. */
void store_check_format(database *base);

#endif
