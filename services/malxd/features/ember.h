/* EMBER's feature vectors: version 3 (Joyce et al., 2025) and version 2 (Anderson and Roth, 2018).
 * A file and a line of EMBER's JSON become a vector through the same calls. Models depend on every
 * detail, the accidents too, so those are kept and marked. */
#ifndef MALXD_EMBER_H
#define MALXD_EMBER_H

#include "common/sdk/member/json.h"
#include "services/malxd/pe/pe.h"

/* Where each part of a version 3 vector starts. */
enum {
    EMBER_SIZE,
    EMBER_ENTROPY,
    EMBER_IS_PE,
    EMBER_FIRST_BYTES,
    EMBER_HISTOGRAM = 7,
    EMBER_BYTE_ENTROPY = 263,
    EMBER_STRINGS = 519,
    EMBER_STRING_PATTERNS = 619,
    EMBER_HEADER = 696,
    EMBER_SECTIONS = 770,
    EMBER_SECTION_SIZES = 781,
    EMBER_SECTION_VIRTUAL_SIZES = 831,
    EMBER_SECTION_ENTROPIES = 881,
    EMBER_SECTION_FLAGS = 931,
    EMBER_ENTRY_SECTION = 981,
    EMBER_OVERLAY = 991,
    EMBER_IMPORTS = 994,
    EMBER_LIBRARIES = 996,
    EMBER_FUNCTIONS = 1252,
    EMBER_EXPORTS = 2276,
    EMBER_DIRECTORIES = 2405,
    EMBER_HAS_RELOCATIONS = 2437,
    EMBER_RICH = 2439,
    EMBER_SIGNATURES = 2472,
    EMBER_WARNINGS = 2480,
    EMBER_WIDTH = 2568,
};

/* The same for version 2. Version 1 ends before the directories. */
enum {
    EMBER2_HISTOGRAM,
    EMBER2_BYTE_ENTROPY = 256,
    EMBER2_STRINGS = 512,
    EMBER2_STRING_PATTERNS = 612,
    EMBER2_GENERAL = 616,
    EMBER2_HEADER = 626,
    EMBER2_HEADER_NUMBERS = 677,
    EMBER2_SECTIONS = 688,
    EMBER2_LIBRARIES = 943,
    EMBER2_FUNCTIONS = 1199,
    EMBER2_EXPORTS = 2223,
    EMBER2_DIRECTORIES = 2351,
    EMBER2_WIDTH = 2381,
};

enum {
    EMBER_SECTION_BUCKETS = 50,
    EMBER_ENTRY_BUCKETS = 10,
    EMBER_LIBRARY_BUCKETS = 256,
    EMBER_FUNCTION_BUCKETS = 1024,
    EMBER_EXPORT_BUCKETS = 128,
    EMBER_RICH_BUCKETS = 32,
    EMBER_PRINTABLES = 96,
};

/* Writes EMBER_WIDTH values. `pe` was parsed. Threads may share the scanner. */
typedef struct string_scanner string_scanner;
void ember_from_file(const string_scanner *scanner, const pe_file *pe, float *vector);

/* These write EMBER_WIDTH and EMBER2_WIDTH values. They return NULL, or else the name of a part
 * that the object lacks. */
const char *ember_from_json(const json_t *raw, float *vector);
const char *ember2_from_json(const json_t *raw, float *vector);

#endif
