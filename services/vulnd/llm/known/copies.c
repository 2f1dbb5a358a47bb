/* A function and its fixed version are nearly the same, so likeness alone cannot tell them apart.
 * The search has four steps, all over runs of consecutive tokens:
 *
 * 1. Find candidates. Each pair is filed under a few runs with names left blank, those of lowest
 *    hash, and a function that holds enough of them is a candidate. No renaming makes two
 *    functions more alike than they are with names left blank, which rules most out cheaply.
 * 2. Undo renaming. Such runs that both functions hold once align them, name for name.
 * 3. Look where the fix acts. The function is unpatched if it holds most of the short runs that the
 *    fix removed, and few that it added. A fix that only inserts a check still removes the runs
 *    that crossed that place, so code that was mended in another way does not match.
 * 4. Ask the opposite. Renaming can disguise a fix, so the function must be more like the flawed
 *    version than any renaming makes it like the fixed one. */
#include "services/vulnd/llm/known/copies.h"

#include "services/vulnd/llm/known/listing.h"
#include "services/vulnd/llm/known/similarity.h"

enum {
    LONG_RUN = 12,
    SHORT_RUN = 5,
    SKETCH_SIZE = 24,
    MOST_PAIRS_A_RUN = 64, /* past this a run is an idiom, and says nothing */
    FEWEST_TOKENS = 20,
    FEWEST_RENAMED_TOKENS = 80, /* shorter functions look alike once names do not count */
};

#define LEAST_SKETCH_SHARE 0.3
#define LEAST_LIKENESS 0.6
#define LEAST_RENAMED_LIKENESS 0.8
#define LEAST_REMOVED_SHARE 0.7
#define MOST_ADDED_SHARE 0.2

struct copy_finder {
    const GPtrArray *samples;
    GHashTable *filed; /* by the hash of a long run: an array of places in `samples` */
    uint8_t *sketch_sizes;
    GArray **outlines; /* of each pair: see outline_of */
};

/* A hash for each token: as it is, and with every name alike. */
typedef struct {
    GArray *exact, *blank;
} spelling;

#define BLANK_NAME 0x9E3779B9U
#define HASH_AT(array, index) g_array_index(array, uint32_t, index)

static GArray *hashes_new(guint count)
{
    return g_array_set_size(g_array_new(FALSE, FALSE, sizeof(uint32_t)), count);
}

static spelling spelling_of(const GArray *tokens)
{
    spelling words = {hashes_new(tokens->len), hashes_new(tokens->len)};
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        bool is_name = token->kind == TOKEN_NAME && !code_token_is_keyword(token);
        HASH_AT(words.exact, i) = listing_hash(token->text, token->length);
        HASH_AT(words.blank, i) = is_name ? BLANK_NAME : HASH_AT(words.exact, i);
    }
    return words;
}

static spelling spelling_of_text(const char *code)
{
    g_autoptr(GArray) tokens = listing_tokenise(code);
    return spelling_of(tokens);
}

static void spelling_clear(spelling *words)
{
    g_array_unref(words->exact);
    g_array_unref(words->blank);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(spelling, spelling_clear)

/* The hash of the run that starts at each token. */
static GArray *runs_of(const GArray *hashes, guint length)
{
    GArray *runs = hashes_new(hashes->len >= length ? hashes->len - length + 1 : 0);
    for (guint start = 0; start < runs->len; start++) {
        uint64_t hash = 0;
        for (guint i = start; i < start + length; i++)
            hash = (hash + HASH_AT(hashes, i)) * UINT64_C(0x9E3779B97F4A7C15);
        HASH_AT(runs, start) = (uint32_t)(hash >> 32);
    }
    return runs;
}

static guint count_of(GHashTable *counts, uint32_t key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(key)));
}

static void set_count(GHashTable *counts, uint32_t key, guint count)
{
    g_hash_table_insert(counts, GUINT_TO_POINTER(key), GUINT_TO_POINTER(count));
}

static GHashTable *tally(const GArray *hashes)
{
    GHashTable *counts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < hashes->len; i++)
        set_count(counts, HASH_AT(hashes, i), count_of(counts, HASH_AT(hashes, i)) + 1);
    return counts;
}

/* Its short runs with names left blank, sorted. */
static GArray *outline_of(const spelling *words)
{
    GArray *runs = runs_of(words->blank, SHORT_RUN);
    hashes_sort(runs);
    return runs;
}

/* Dice's coefficient, of two sorted arrays. */
static double overlap(const GArray *ours, const GArray *theirs)
{
    size_t shared = 0;
    for (guint i = 0, j = 0; i < ours->len && j < theirs->len;) {
        uint32_t our = HASH_AT(ours, i), their = HASH_AT(theirs, j);
        shared += our == their;
        i += our <= their;
        j += their <= our;
    }
    return 2.0 * (double)shared / (ours->len + theirs->len);
}

static void file_pair(copy_finder *finder, uint32_t place)
{
    g_auto(spelling) words = spelling_of_text(((sample *)finder->samples->pdata[place])->code);
    g_autoptr(GArray) runs = runs_of(words.blank, LONG_RUN);
    hashes_sort(runs);
    finder->outlines[place] = outline_of(&words);
    for (guint i = 0; i < runs->len && finder->sketch_sizes[place] < SKETCH_SIZE; i++) {
        void *key = GUINT_TO_POINTER(HASH_AT(runs, i));
        GArray *places = g_hash_table_lookup(finder->filed, key);
        if (!places)
            g_hash_table_insert(finder->filed, key, places = hashes_new(0));
        if (places->len < MOST_PAIRS_A_RUN &&
            (i == 0 || HASH_AT(runs, i) != HASH_AT(runs, i - 1))) {
            g_array_append_val(places, place);
            finder->sketch_sizes[place]++;
        }
    }
}

copy_finder *copy_finder_new(const GPtrArray *samples)
{
    copy_finder *finder = g_new(copy_finder, 1);
    *finder = (copy_finder){samples,
                            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                            g_new0(uint8_t, samples->len), g_new0(GArray *, samples->len)};
    for (guint i = 0; i < samples->len; i++)
        if (sample_is_pair(samples->pdata[i]))
            file_pair(finder, i);
    return finder;
}

void copy_finder_free(copy_finder *finder)
{
    if (!finder)
        return;
    g_hash_table_unref(finder->filed);
    for (guint i = 0; i < finder->samples->len; i++)
        g_clear_pointer(&finder->outlines[i], g_array_unref);
    g_free(finder->outlines);
    g_free(finder->sketch_sizes);
    g_free(finder);
}

static GArray *find_candidates(const copy_finder *finder, const spelling *words)
{
    g_autoptr(GArray) runs = runs_of(words->blank, LONG_RUN);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL), hits = g_hash_table_new(NULL, NULL);
    GArray *candidates = hashes_new(0);
    for (guint i = 0; i < runs->len; i++) {
        void *key = GUINT_TO_POINTER(HASH_AT(runs, i));
        const GArray *places = g_hash_table_lookup(finder->filed, key);
        if (!places || !g_hash_table_add(seen, key))
            continue;
        for (guint j = 0; j < places->len; j++) {
            uint32_t place = HASH_AT(places, j);
            guint count = count_of(hits, place) + 1;
            set_count(hits, place, count);
            if (count == 1 + (guint)(LEAST_SKETCH_SHARE * finder->sketch_sizes[place]))
                g_array_append_val(candidates, place);
        }
    }
    hashes_sort(candidates);
    return candidates;
}

/* From each of the copy's names that neither known version has, to the known name in its place,
 * if the copy no longer uses that one. A fix that swaps one name for another is thus not undone. */
static GHashTable *learn_names(const spelling *copy, const spelling *known, const spelling *other)
{
    g_autoptr(GArray) ours = runs_of(copy->blank, LONG_RUN),
                      theirs = runs_of(known->blank, LONG_RUN);
    g_autoptr(GHashTable) our_runs = tally(ours), starts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) used = tally(copy->exact), old = tally(known->exact),
                          new = tally(other->exact);
    for (guint i = 0; i < theirs->len; i++)
        set_count(starts, HASH_AT(theirs, i),
                  count_of(starts, HASH_AT(theirs, i)) ? G_MAXUINT : i + 1);
    GHashTable *names = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ours->len; i++) {
        guint start = count_of(starts, HASH_AT(ours, i));
        if (start == 0 || start == G_MAXUINT || count_of(our_runs, HASH_AT(ours, i)) > 1)
            continue;
        for (guint step = 0; step < LONG_RUN; step++) {
            uint32_t from = HASH_AT(copy->exact, i + step);
            uint32_t to = HASH_AT(known->exact, start - 1 + step);
            if (!count_of(old, from) && !count_of(new, from) && !count_of(used, to) &&
                !count_of(names, from))
                set_count(names, from, to);
        }
    }
    return names;
}

static GHashTable *tally_runs(const GArray *hashes)
{
    g_autoptr(GArray) runs = runs_of(hashes, SHORT_RUN);
    return tally(runs);
}

/* Of the runs that `more` holds more often than `less`, the share that `copy` holds too. */
static double share_held(GHashTable *copy, GHashTable *more, GHashTable *less)
{
    size_t total = 0, held = 0;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, more);
    for (void *run, *count; g_hash_table_iter_next(&entries, &run, &count);) {
        guint most = GPOINTER_TO_UINT(count), least = count_of(less, GPOINTER_TO_UINT(run));
        guint found = count_of(copy, GPOINTER_TO_UINT(run));
        total += most > least ? most - least : 0;
        held += most > least ? CLAMP(found, least, most) - least : 0;
    }
    return total ? (double)held / (double)total : 0;
}

/* The last token of the first run that the fix removed. */
static guint first_changed(const GArray *runs, GHashTable *flawed, GHashTable *fixed)
{
    for (guint i = 0; i < runs->len; i++)
        if (count_of(flawed, HASH_AT(runs, i)) && !count_of(fixed, HASH_AT(runs, i)))
            return i + SHORT_RUN - 1;
    return 0;
}

/* The copy's short runs, once it has the names of the `known` version. */
static GArray *restored_runs(const spelling *copy, const spelling *known, const spelling *other)
{
    g_autoptr(GHashTable) names = learn_names(copy, known, other);
    g_autoptr(GArray) restored = g_array_copy(copy->exact);
    for (guint i = 0; i < restored->len; i++)
        if (count_of(names, HASH_AT(restored, i)))
            HASH_AT(restored, i) = count_of(names, HASH_AT(restored, i));
    return runs_of(restored, SHORT_RUN);
}

static double likeness(const GArray *runs, const spelling *known)
{
    g_autoptr(GArray) ours = g_array_copy((GArray *)runs),
                      theirs = runs_of(known->exact, SHORT_RUN);
    hashes_sort(ours);
    hashes_sort(theirs);
    return overlap(ours, theirs);
}

static bool is_alike(const copy_match *match, guint tokens)
{
    return match->renamed
               ? match->likeness >= LEAST_RENAMED_LIKENESS && tokens >= FEWEST_RENAMED_TOKENS
               : match->likeness >= LEAST_LIKENESS && tokens >= FEWEST_TOKENS;
}

static bool is_unpatched(const GArray *tokens, const spelling *copy, copy_match *match)
{
    g_auto(spelling) flawed = spelling_of_text(match->pair->code);
    g_auto(spelling) fixed = spelling_of_text(match->pair->fixed);
    g_autoptr(GArray) runs = restored_runs(copy, &flawed, &fixed);
    match->likeness = likeness(runs, &flawed);
    if (!is_alike(match, flawed.exact->len))
        return false;

    g_autoptr(GHashTable) held = tally(runs), before = tally_runs(flawed.exact),
                          after = tally_runs(fixed.exact);
    if (share_held(held, before, after) < LEAST_REMOVED_SHARE ||
        share_held(held, after, before) > MOST_ADDED_SHARE)
        return false;
    match->line = g_array_index(tokens, code_token, first_changed(runs, before, after)).line;
    g_autoptr(GArray) as_fixed = restored_runs(copy, &fixed, &flawed);
    return match->likeness > likeness(as_fixed, &fixed);
}

static void keep_best(GArray *matches, copy_match match)
{
    for (guint i = 0; i < matches->len; i++) {
        copy_match *rival = &g_array_index(matches, copy_match, i);
        if (strcmp(rival->pair->advisory, match.pair->advisory) == 0) {
            *rival = match.likeness > rival->likeness ? match : *rival;
            return;
        }
    }
    g_array_append_val(matches, match);
}

GArray *copy_finder_match(const copy_finder *finder, const GArray *tokens)
{
    g_auto(spelling) words = spelling_of(tokens);
    g_autoptr(GArray) candidates = find_candidates(finder, &words);
    GArray *matches = g_array_new(FALSE, FALSE, sizeof(copy_match));
    if (candidates->len == 0)
        return matches;
    g_autoptr(GArray) outline = outline_of(&words);
    g_autoptr(GHashTable) used = tally(words.exact);
    for (guint i = 0; i < candidates->len; i++) {
        uint32_t place = HASH_AT(candidates, i);
        const sample *pair = finder->samples->pdata[place];
        copy_match match = {.pair = pair,
                            .likeness = overlap(outline, finder->outlines[place]), /* at best */
                            .renamed =
                                !count_of(used, listing_hash(pair->name, strlen(pair->name)))};
        if (is_alike(&match, G_MAXUINT) && is_unpatched(tokens, &words, &match))
            keep_best(matches, match);
    }
    return matches;
}
