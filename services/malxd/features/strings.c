/* One Aho-Corasick automaton finds all the keywords in one pass, ignoring case; a hit is then
 * checked for case and context. Addresses need regular expressions, which are tried only on strings
 * that have enough of the right punctuation. */
#include "services/malxd/features/strings.h"

#include "services/malxd/features/parts.h"

enum { SHORTEST = 5, CLASSES = 64, MOST_STATES = 768, MOST_KEYWORDS = 96, SHORTEST_WALLET = 26 };

typedef struct {
    const char *text;
    size_t length, pattern;
    uint8_t shorter; /* the next keyword that ends wherever this one does; 0 for none */
} keyword;

/* A state is kept as the offset of its row in `next`. */
struct string_scanner {
    uint8_t class_of[128];
    uint16_t next[MOST_STATES * CLASSES];
    uint8_t keyword_at[MOST_STATES];
    keyword keywords[MOST_KEYWORDS]; /* from 1 */
    size_t state_count, keyword_count, class_count;
    GRegex *shapes[MATCH_KINDS];
};

static size_t class_of(string_scanner *scanner, char letter)
{
    uint8_t lower = (uint8_t)g_ascii_tolower(letter), upper = (uint8_t)g_ascii_toupper(letter);
    if (!scanner->class_of[lower])
        scanner->class_of[lower] = scanner->class_of[upper] = (uint8_t)++scanner->class_count;
    return scanner->class_of[lower];
}

static void add_keyword(string_scanner *scanner, const char *text, size_t length, size_t pattern)
{
    size_t row = 0;
    for (size_t index = 0; index < length; index++) {
        uint16_t *edge = &scanner->next[row + class_of(scanner, text[index])];
        if (!*edge)
            *edge = (uint16_t)(++scanner->state_count * CLASSES);
        row = *edge;
    }
    scanner->keywords[++scanner->keyword_count] = (keyword){text, length, pattern, 0};
    scanner->keyword_at[row / CLASSES] = (uint8_t)scanner->keyword_count;
}

/* Breadth first, gives each state the missing edges and the keywords of its longest suffix. */
static void link_suffixes(string_scanner *scanner)
{
    struct {
        uint16_t row, suffix;
    } queue[MOST_STATES] = {{0}};
    for (size_t head = 0, count = 1; head < count; head++) {
        size_t row = queue[head].row, suffix = queue[head].suffix;
        uint8_t *own = &scanner->keyword_at[row / CLASSES];
        *(*own ? &scanner->keywords[*own].shorter : own) = scanner->keyword_at[suffix / CLASSES];
        for (size_t class = 0; class < CLASSES; class ++) {
            uint16_t fallback = row ? scanner->next[suffix + class] : 0;
            if (scanner->next[row + class]) {
                queue[count].row = scanner->next[row + class];
                queue[count++].suffix = fallback;
            } else {
                scanner->next[row + class] = fallback;
            }
        }
    }
}

#define OCTET "(?:25[0-5]|2[0-4]\\d|[01]?\\d\\d?)"
#define GROUP "[[:xdigit:]]{1,4}"

string_scanner *string_scanner_new(void)
{
    static const char *const shapes[MATCH_KINDS] = {
        [MATCH_URL] = "\\b(?:https?|ftp)://[-\\w.~:?#[\\]@!$&'()*+,;=]",
        [MATCH_IPV4] = "\\b(?:" OCTET "\\.){3}" OCTET "\\b",
        [MATCH_IPV6] =
            "\\b(?:(?:" GROUP ":){7}" GROUP "|(?:" GROUP ":){1,7}:|(?::" GROUP "){2,7})\\b",
        [MATCH_MAC] = "\\b(?:[[:xdigit:]]{2}[:-]){5}[[:xdigit:]]{2}\\b",
        [MATCH_WALLET] = "[13][1-9A-HJ-NP-Za-km-z]{25}",
    };
    string_scanner *scanner = g_new0(string_scanner, 1);
    for (size_t kind = MATCH_URL; kind < MATCH_KINDS; kind++)
        scanner->shapes[kind] = g_regex_new(shapes[kind], G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    for (size_t pattern = 0; pattern < STRING_PATTERN_COUNT; pattern++) {
        const char *text = string_patterns[pattern].text;
        while (*text && string_patterns[pattern].match < MATCH_URL) {
            size_t length = strcspn(text, "|");
            add_keyword(scanner, text, length, pattern);
            text += length + (text[length] == '|');
        }
    }
    link_suffixes(scanner);
    return scanner;
}

void string_scanner_free(string_scanner *scanner)
{
    if (!scanner)
        return;
    for (size_t kind = MATCH_URL; kind < MATCH_KINDS; kind++)
        g_regex_unref(scanner->shapes[kind]);
    g_free(scanner);
}

typedef struct {
    const string_scanner *scanner;
    uint32_t strings, characters[128];
    uint32_t matches[STRING_PATTERN_COUNT], last_match[STRING_PATTERN_COUNT];
    uint32_t shapes[MATCH_KINDS];
} string_counts;

static bool confirms(const keyword *word, const uint8_t *string, size_t start)
{
    match_kind match = string_patterns[word->pattern].match;
    if (match == MATCH_ANY_CASE || match == MATCH_AFTER_ANY)
        return match == MATCH_ANY_CASE || start > 0;
    if (match == MATCH_WORD_START && start > 0 &&
        (g_ascii_isalnum(string[start - 1]) || string[start - 1] == '_'))
        return false;
    return memcmp(string + start, word->text, word->length) == 0;
}

static void note_keywords(string_counts *counts, size_t found, const uint8_t *string, size_t end)
{
    while (found) {
        const keyword *word = &counts->scanner->keywords[found];
        if (counts->last_match[word->pattern] != counts->strings &&
            confirms(word, string, end - word->length)) {
            counts->last_match[word->pattern] = counts->strings;
            counts->matches[word->pattern]++;
        }
        found = word->shorter;
    }
}

static void try_shape(string_counts *counts, match_kind kind, bytes string)
{
    counts->shapes[kind] +=
        g_regex_match_full(counts->scanner->shapes[kind], (const char *)string.data,
                           (gssize)string.size, 0, 0, NULL, NULL) != 0;
}

/* Whether some 1 or 3 is followed by 25 letters and digits, as every Bitcoin address is. */
static bool may_hold_wallet(bytes string)
{
    for (size_t start = 0; start + SHORTEST_WALLET <= string.size; start++) {
        if ((string.data[start] | 2) != '3')
            continue;
        size_t end = start + SHORTEST_WALLET;
        while (start < end && g_ascii_isalnum(string.data[start]))
            start++;
        if (start == end)
            return true;
    }
    return false;
}

static void note_string(string_counts *counts, bytes string)
{
    const string_scanner *scanner = counts->scanner;
    uint32_t *characters = counts->characters;
    uint32_t dots = characters['.'], colons = characters[':'], dashes = characters['-'];
    uint32_t slashes = characters['/'], starts = characters['1'] + characters['3'];
    counts->strings++;
    for (size_t at = 0, row = 0; at < string.size; at++) {
        characters[string.data[at]]++;
        row = scanner->next[row + scanner->class_of[string.data[at]]];
        if (G_UNLIKELY(scanner->keyword_at[row / CLASSES]))
            note_keywords(counts, scanner->keyword_at[row / CLASSES], string.data, at + 1);
    }
    colons = characters[':'] - colons;
    if (colons >= 1 && characters['/'] - slashes >= 2)
        try_shape(counts, MATCH_URL, string);
    if (characters['.'] - dots >= 3)
        try_shape(counts, MATCH_IPV4, string);
    if (colons >= 2)
        try_shape(counts, MATCH_IPV6, string);
    if (colons + characters['-'] - dashes >= 5)
        try_shape(counts, MATCH_MAC, string);
    if (characters['1'] + characters['3'] != starts && may_hold_wallet(string))
        try_shape(counts, MATCH_WALLET, string);
}

/* Bit n is set if byte n of the 64 at `start` is printable: bit 7 clear, and bit 6 or 5 set. */
static uint64_t printable_bits(bytes file, size_t start)
{
    uint8_t padded[64] = {0};
    const uint8_t *block = padded;
    if (start + sizeof padded <= file.size)
        block = file.data + start;
    else if (start < file.size)
        memcpy(padded, file.data + start, file.size - start);
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < sizeof padded; at += 8) {
        uint64_t word = pe_number(block + at, 8);
        uint64_t marks = ~word & (word << 1 | word << 2) & 0x8080808080808080;
        bits |= (marks * 0x0002040810204081 >> 56) << at;
    }
    return bits;
}

/* Works on 64 bytes at a time. A bit of `opens` marks a byte that begins five printable ones; each
 * run of such bits is a string, less its last four bytes. */
static void find_strings(string_counts *counts, bytes file)
{
    uint64_t ahead = printable_bits(file, 0), inside = 0;
    size_t start = 0;
    for (size_t block = 0; block < file.size; block += 64) {
        uint64_t here = ahead, opens = here;
        ahead = printable_bits(file, block + 64);
        for (unsigned shift = 1; shift < SHORTEST; shift++)
            opens &= here >> shift | ahead << (64 - shift);
        for (uint64_t edges = opens ^ (opens << 1 | inside); edges; edges &= edges - 1) {
            size_t at = block + (size_t)__builtin_ctzll(edges);
            inside ^= 1;
            if (inside)
                start = at;
            else
                note_string(counts, (bytes){file.data + start, at - start + SHORTEST - 1});
        }
    }
}

void string_scanner_run(const string_scanner *scanner, bytes file, double *sums)
{
    string_counts counts = {.scanner = scanner};
    find_strings(&counts, file);
    sums[EMBER_STRINGS] = counts.strings;
    for (size_t index = 0; index < EMBER_PRINTABLES; index++)
        sums[EMBER_STRINGS + 3 + index] = counts.characters[' ' + index];
    parts_finish_strings(sums + EMBER_STRINGS);
    for (size_t pattern = 0; pattern < STRING_PATTERN_COUNT; pattern++)
        sums[EMBER_STRING_PATTERNS + pattern] =
            counts.matches[pattern] + counts.shapes[string_patterns[pattern].match];
}
