#include "services/anomalyd/traffic/finding.h"

#include <sodium.h>

enum { NAMES_IN_REASON = 3, NAME_CHARACTERS = 100 };

static const struct {
    const char *name;
    uint32_t most_open;
} kinds[TRAFFIC_KIND_COUNT] = {
    [TRAFFIC_FLOOD] = {"flood", 16},
    [TRAFFIC_CASE_CHANNEL] = {"case-channel", 256},
    [TRAFFIC_SUFFIX_CHANNEL] = {"suffix-channel", 256},
    [TRAFFIC_TIMING_CHANNEL] = {"timing-channel", 256},
    [TRAFFIC_COUNTERFEIT] = {"counterfeit-topic", 16},
    [TRAFFIC_REFUSED_FRAMES] = {"refused-frames", 1},
    [TRAFFIC_DENIED_JOINS] = {"denied-joins", 1},
};

static const struct {
    const char *name, *unit;
} measures[FLOOD_MEASURES] = {
    {"rate", "messages"}, {"size", "bytes"}, {"new-topics", "new topics"}};

const char *traffic_kind_name(traffic_kind kind)
{
    return kinds[kind].name;
}

void evidence_add(evidence *seen, int64_t now_us, const char *topic, const char *sender,
                  uint64_t count)
{
    if (seen->messages == 0)
        seen->began_us = now_us;
    seen->last_us = now_us;
    seen->messages += count;
    tally_add(&seen->topics, topic, count);
    tally_add(&seen->senders, sender, count);
}

void evidence_clear(evidence *seen)
{
    tally_clear(&seen->topics);
    tally_clear(&seen->senders);
    tally_clear(&seen->notes);
    *seen = (evidence){0};
}

static void finding_free(void *data)
{
    evidence_clear(&((finding *)data)->seen);
    g_free(((finding *)data)->detail);
    g_free(data);
}

void findings_init(findings *book, const traffic_options *options)
{
    *book =
        (findings){.options = options,
                   .open = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, finding_free)};
}

void findings_clear(findings *book)
{
    g_hash_table_unref(book->open);
}

finding *findings_find(const findings *book, uint64_t key)
{
    return g_hash_table_lookup(book->open, &key);
}

static const char *name_at(const GPtrArray *leaders, guint index)
{
    return ((const tally_entry *)leaders->pdata[index])->name;
}

/* Returns the leading names, and lists the first few after `label` in the reason. One that was seen
 * once, and lies outside `filter`, was only passing. */
static char **name_leaders(GString *reason, const char *label, const tally *counts,
                           const char *filter)
{
    g_autoptr(GPtrArray) leaders = tally_leaders(counts);
    for (guint i = leaders->len; g_str_has_suffix(filter, "#") && i-- > 0;)
        if (((tally_entry *)leaders->pdata[i])->count == 1 &&
            strncmp(name_at(leaders, i), filter, strlen(filter) - 1) != 0)
            g_ptr_array_remove_index(leaders, i);
    char **names = g_new0(char *, TRAFFIC_MAX_NAMED + 1);
    for (guint i = 0; i < MIN(leaders->len, TRAFFIC_MAX_NAMED); i++)
        names[i] = g_utf8_make_valid(name_at(leaders, i), -1);
    for (guint i = 0; i < MIN(leaders->len, NAMES_IN_REASON); i++) {
        g_autofree char *start =
            g_utf8_substring(names[i], 0, MIN(g_utf8_strlen(names[i], -1), NAME_CHARACTERS));
        g_string_append_printf(reason, "%s%s", i ? ", " : label, start);
    }
    if (leaders->len > NAMES_IN_REASON)
        g_string_append_printf(reason, " and %s%u more", counts->overflowed ? "over " : "",
                               leaders->len - NAMES_IN_REASON);
    return names;
}

/* The one topic; or for many, the levels that nearly all of them start with, and a wildcard. */
static char *chief_topic(const finding *found)
{
    g_autoptr(GPtrArray) leaders = tally_leaders(&found->seen.topics);
    if (leaders->len == 0)
        return g_strdup("#");
    const char *first = name_at(leaders, 0);
    if (leaders->len <= 2)
        return g_utf8_make_valid(first, -1);
    first = name_at(leaders, leaders->len / 2);
    size_t shared = 0;
    for (const char *slash = first; (slash = strchr(slash, '/')); slash++) {
        guint agreeing = 0;
        for (guint i = 0; i < leaders->len; i++)
            agreeing += strncmp(name_at(leaders, i), first, (size_t)(slash - first) + 1) == 0;
        if (agreeing * 10 >= leaders->len * 9)
            shared = (size_t)(slash - first) + 1;
    }
    g_autofree char *levels = g_utf8_make_valid(first, (gssize)shared);
    return g_strconcat(levels, "#", NULL);
}

static bool is_channel(traffic_kind kind)
{
    return kind >= TRAFFIC_CASE_CHANNEL && kind <= TRAFFIC_TIMING_CHANNEL;
}

static GString *describe(const finding *found)
{
    static const char *const carriers[] = {
        [TRAFFIC_CASE_CHANNEL] = "Messages alternate between spellings of one topic",
        [TRAFFIC_SUFFIX_CHANNEL] = "Messages on one clock alternate between twin topics",
        [TRAFFIC_TIMING_CHANNEL] = "The gaps between messages switch between two lengths",
    };
    g_autofree char *detail = g_utf8_make_valid(found->detail ? found->detail : "", -1);
    GString *reason = g_string_new(NULL);
    if (found->kind == TRAFFIC_FLOOD)
        g_string_printf(reason, "%.0f %s a second, where %.0f is usual", found->rate,
                        measures[found->measure].unit, found->usual);
    else if (is_channel(found->kind))
        g_string_printf(reason, "%s, which can carry %.3g bit/s", carriers[found->kind],
                        found->rate);
    else if (found->kind == TRAFFIC_COUNTERFEIT)
        g_string_printf(reason, "A new topic's name %s", detail);
    else
        g_string_printf(reason, "%" G_GUINT64_FORMAT " %s in a burst", found->seen.messages,
                        found->kind == TRAFFIC_DENIED_JOINS ? "joins were denied"
                                                            : "frames were refused");
    g_strfreev(name_leaders(reason, ": ", &found->seen.notes, "#"));
    return reason;
}

static void announce(const findings *book, const finding *found, bool open)
{
    g_autoptr(GString) reason = describe(found);
    g_autofree char *topic = chief_topic(found);
    g_auto(GStrv) topics = name_leaders(reason, "; on ", &found->seen.topics, topic);
    g_auto(GStrv) senders = name_leaders(reason, "; from ", &found->seen.senders, "#");
    int64_t opened_us = found->opened_us - found->set_back_us;
    const traffic_incident incident = {
        .id = found->id,
        .kind = found->kind,
        .measure = found->kind == TRAFFIC_FLOOD ? measures[found->measure].name : "",
        .topic = topic,
        .topics = topics,
        .senders = senders,
        .reason = g_string_append_c(reason, '.')->str,
        .messages = found->seen.messages,
        .bit_rate = is_channel(found->kind) ? found->rate : 0,
        .began_us = found->seen.began_us - found->set_back_us,
        .opened_us = opened_us,
        .closed_us = open ? 0 : MAX(MAX(found->seen.last_us - book->set_back_us, opened_us), 1),
    };
    if (book->options->on_incident)
        book->options->on_incident(book->options->context, &incident);
}

bool findings_admit(findings *book, traffic_kind kind)
{
    bool has_room = book->counts[kind] < kinds[kind].most_open;
    book->withheld += !has_room;
    return has_room;
}

finding *findings_keep(findings *book, finding *draft)
{
    finding *kept = g_memdup2(draft, sizeof *draft);
    *draft = (finding){0};
    if (findings_find(book, kept->key) || !findings_admit(book, kept->kind)) {
        finding_free(kept);
        return NULL;
    }
    book->counts[kept->kind]++;
    g_hash_table_insert(book->open, &kept->key, kept);
    return kept;
}

finding *findings_open(findings *book, finding *draft, int64_t now_us)
{
    finding *kept = findings_keep(book, draft);
    if (!kept)
        return NULL;
    randombytes_buf(&kept->id, sizeof kept->id);
    kept->opened_us = now_us;
    kept->set_back_us = book->set_back_us;
    announce(book, kept, true);
    return kept;
}

void findings_close_quiet(findings *book, int64_t now_us)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, book->open);
    for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
        const finding *found = value;
        if (now_us - found->seen.last_us > found->patience_us) {
            book->counts[found->kind]--;
            announce(book, found, false);
            g_hash_table_iter_remove(&all);
        }
    }
}
