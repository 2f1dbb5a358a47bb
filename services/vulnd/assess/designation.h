/* Works out which of the data's products a device is. */
#ifndef ASSESS_DESIGNATION_H
#define ASSESS_DESIGNATION_H

#include "services/vulnd/assess/devices.h"
#include "services/vulnd/data/store.h"

/* Every string is owned, and at worst empty. Keys are as names.h spells them. */
typedef struct {
    char *vendor, *model, *firmware; /* as given, or as found in the device's text */
    bool firmware_is_vague;
    char *vendor_key;
    char *words;             /* of the model, as the data spells it if it knows it */
    const char *short_words; /* within those: without the name of its line */
    char *short_key;         /* the same as a key: "s71200" for "SIMATIC S7-1200" */
    GPtrArray *keys;         /* the model's, in each of the data's spellings */
    GPtrArray *families;     /* keys of products that it extends: DIR-615 for "DIR-615 T1" */
    GPtrArray *longer;       /* keys of products that extend it, which are other products */
    json_t *similar;         /* [{"vendor", "model", "cves"}]: names that might have been meant */
} designation;

designation designation_find(store *data, const device *item);
void designation_clear(designation *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(designation, designation_clear)

/* Sets the vendor, model and firmware that are empty, as far as `text` names them. */
void designation_read_text(designation *found, store *data, const char *text);

unsigned designation_vendor_cves(store *data, const char *vendor_key);

/* The part of a product's words from its model number on; all of them if it has none. */
const char *designation_without_line(const char *words);

#endif
