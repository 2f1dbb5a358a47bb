#include "services/vulnd/assess/version.h"

#include "services/vulnd/data/list.h"

/* A run of digits or of letters; at the end of a version, empty. */
typedef struct {
    const char *start;
    size_t size;
    bool is_number;
} piece;

static piece take_piece(const char **rest)
{
    while (**rest && !g_ascii_isalnum(**rest))
        ++*rest;
    piece taken = {*rest, 0, g_ascii_isdigit(**rest)};
    while (taken.is_number ? g_ascii_isdigit(**rest) : g_ascii_isalpha(**rest))
        ++*rest;
    while (taken.is_number && *taken.start == '0')
        taken.start++;
    taken.size = (size_t)(*rest - taken.start);
    return taken;
}

static bool is_one_of(piece word, const char *const *words)
{
    g_autofree char *lower = g_ascii_strdown(word.start, (gssize)word.size);
    return g_strv_contains(words, lower);
}

static const char *skip_preamble(const char *version)
{
    static const char *const words[] = {"firmware", "fw", "rev", "v", "ver", "version", NULL};
    size_t epoch = strspn(version, "0123456789"); /* a package's, as in "1:2.4-3" */
    if (epoch == 1 && version[epoch] == ':')
        version += epoch + 1;
    for (const char *rest = version; is_one_of(take_piece(&rest), words);)
        version = rest;
    return version;
}

static bool is_prerelease(piece word)
{
    static const char *const words[] = {"alpha", "beta", "dev", "pre", "preview", "rc", NULL};
    return is_one_of(word, words);
}

static bool is_word(piece part)
{
    return !part.is_number && part.size > 0;
}

/* Numbers have lost their leading zeros, so zero is empty, as the end of a version is. */
static int compare_alike(piece ours, piece theirs)
{
    if (is_word(ours) && is_prerelease(ours) != is_prerelease(theirs))
        return is_prerelease(ours) ? -1 : 1;
    int order = g_ascii_strncasecmp(ours.start, theirs.start, MIN(ours.size, theirs.size));
    return ours.size == theirs.size || (is_word(ours) && order) ? order
           : ours.size < theirs.size                            ? -1
                                                                : 1;
}

/* Past any zeros that stand before a word or the end, so that "1.0b" meets "1b". */
static piece take_significant(const char **rest)
{
    const char *ahead = *rest;
    piece next = take_piece(&ahead);
    while (next.is_number && next.size == 0)
        next = take_piece(&ahead);
    if (next.is_number)
        return take_piece(rest);
    *rest = ahead;
    return next;
}

/* A date or a build number, such as 150310 or 2019, is not of the scheme that 3.16 is. */
static bool is_serial(piece first)
{
    return first.is_number && first.size >= 4;
}

version_order version_compare(const char *version, const char *other)
{
    version = skip_preamble(version);
    other = skip_preamble(other);
    piece ours = take_piece(&version), theirs = take_piece(&other);
    if (ours.is_number != theirs.is_number || is_word(ours) != is_word(theirs) ||
        is_serial(ours) != is_serial(theirs) || (is_word(ours) && compare_alike(ours, theirs) != 0))
        return VERSION_UNORDERED;
    while (ours.is_number || theirs.is_number || ours.size || theirs.size) {
        if (is_word(ours) && !is_word(theirs)) /* a number outranks a word: 1.2b < 1.2.1 */
            return theirs.is_number || is_prerelease(ours) ? VERSION_EARLIER : VERSION_BUILD_OF;
        if (is_word(theirs) && !is_word(ours))
            return ours.is_number || is_prerelease(theirs) ? VERSION_LATER : VERSION_EARLIER;
        int order = compare_alike(ours, theirs);
        if (order)
            return order < 0 ? VERSION_EARLIER : VERSION_LATER;
        ours = take_significant(&version);
        theirs = take_significant(&other);
    }
    return VERSION_SAME;
}

bool version_is_vague(const char *version)
{
    static const char forms[] =
        "[<>*?]|\\.x+\\b|\\.\\d\\+$"                                     /* 4.x, >2.0, 4.1+ */
        "|\\d\\.\\d+(,? +|[/;]| +([-/&]|to|or|and) +)v?\\d+\\.\\d"       /* 1.2 / 1.4 */
        "|^\\d\\d\\.\\d\\d\\.(19|20)\\d\\d$|^\\d+/\\d+/\\d+$|\\de\\+\\d" /* 01.02.2003, 1.1E+00 */
        "|^(\\d\\d?[-. ]+)(jan|feb|m[aä]r|mrz|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])";
    return g_regex_match_simple(forms, version, G_REGEX_CASELESS, 0);
}

static bool is_stated(const char *field)
{
    return *field && strcmp(field, "-") != 0;
}

/* CPE keeps "9.8P1" as a version and an update. An update of "-" is none, and an empty one any. */
static version_fit fit_exact(const char *version, const version_range *range)
{
    version_order base = version_compare(version, range->exact);
    if (base == VERSION_UNORDERED)
        return FIT_UNDECIDED;
    if (!is_stated(range->update)) {
        if (base == VERSION_SAME || (base == VERSION_BUILD_OF && !*range->update))
            return FIT_INSIDE;
        return base == VERSION_EARLIER ? FIT_BELOW : FIT_OUTSIDE;
    }
    g_autofree char *whole = g_strconcat(range->exact, " ", range->update, NULL);
    version_order order = version_compare(version, whole);
    if (order == VERSION_SAME)
        return FIT_INSIDE;
    if (order == VERSION_EARLIER)
        return base == VERSION_SAME ? FIT_UNDECIDED : FIT_BELOW;
    return FIT_OUTSIDE;
}

version_fit version_fit_range(const char *version, const version_range *range)
{
    if (!is_stated(range->exact) && !*range->from && !*range->to)
        return FIT_UNSTATED;
    if (is_stated(range->exact))
        return fit_exact(version, range);
    version_order from = *range->from ? version_compare(version, range->from) : VERSION_LATER;
    version_order to = *range->to ? version_compare(version, range->to) : VERSION_EARLIER;
    if (from == VERSION_EARLIER || (from == VERSION_SAME && range->from_excluded) ||
        to == VERSION_LATER ||
        ((to == VERSION_SAME || to == VERSION_BUILD_OF) && !range->to_included))
        return FIT_OUTSIDE;
    return from == VERSION_UNORDERED || to == VERSION_UNORDERED || to == VERSION_BUILD_OF
               ? FIT_UNDECIDED
               : FIT_INSIDE;
}

char *version_describe(const version_range *range)
{
    GString *text = g_string_new(is_stated(range->exact) ? range->exact : "");
    if (text->len && is_stated(range->update))
        list_append(text, " ", range->update);
    if (*range->from) {
        list_append(text, " ", range->from_excluded ? "after" : "from");
        list_append(text, " ", range->from);
    }
    if (*range->to) {
        list_append(text, " ", range->to_included ? "up to" : "before");
        list_append(text, " ", range->to);
    }
    return g_string_free(text, FALSE);
}
