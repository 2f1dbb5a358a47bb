#include "services/vulnd/assess/threats.h"

#include "services/vulnd/data/catalogue.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/data/list.h"

enum { MOST_PATTERNS = 3, MOST_MITIGATIONS = 2 };

struct threats {
    catalogue *weaknesses;
    /* By CWE number: lists of the best few, or NULL */
    json_t *patterns[CATALOGUE_MAX_ID + 1], *mitigations[CATALOGUE_MAX_ID + 1];
};

/* Keeps the `most` items of highest rank, in order; of equals, the earlier. */
static void offer(json_t **list, json_t *item, int (*rank)(const json_t *), size_t most)
{
    size_t place = 0;
    *list = *list ? *list : json_array();
    while (place < json_array_size(*list) && rank(json_array_get(*list, place)) >= rank(item))
        place++;
    json_array_insert(*list, place, item);
    json_array_remove(*list, most);
}

static int level_of(const char *word)
{
    static const char *const levels[] = {"Very Low", "Low", "Medium", "High", "Very High"};
    int level = G_N_ELEMENTS(levels);
    while (level > 0 && strcmp(levels[level - 1], word) != 0)
        level--;
    return level;
}

static int pattern_rank(const json_t *pattern)
{
    return level_of(json_text(pattern, "severity")) + level_of(json_text(pattern, "likelihood"));
}

static int mitigation_rank(const json_t *mitigation)
{
    const char *phases = json_text(mitigation, "phases");
    return strstr(phases, "Operation") || strstr(phases, "Installation") ||
           strstr(phases, "Configuration");
}

static void take_pattern(void *context, const capec_entry *entry)
{
    threats *known = context;
    g_autofree char *id = g_strdup_printf("CAPEC-%u", entry->id);
    g_auto(GStrv) mitigations = g_strsplit(entry->mitigations, " | ", 2);
    g_autoptr(json_t) pattern =
        json_pack("{ss ss ss ss ss?}", "id", id, "name", entry->name, "severity", entry->severity,
                  "likelihood", entry->likelihood, "mitigation", mitigations[0]);
    const char *cwes = entry->cwes;
    for (unsigned cwe; list_next_number(&cwes, &cwe);)
        if (cwe <= CATALOGUE_MAX_ID)
            offer(&known->patterns[cwe], pattern, pattern_rank, MOST_PATTERNS);
}

static void take_mitigation(void *context, const mitigation_entry *entry)
{
    threats *known = context;
    g_autoptr(json_t) mitigation =
        json_pack("{ss ss}", "phases", entry->phases, "text", entry->text);
    if (entry->cwe <= CATALOGUE_MAX_ID)
        offer(&known->mitigations[entry->cwe], mitigation, mitigation_rank, MOST_MITIGATIONS);
}

threats *threats_load(store *data)
{
    threats *known = g_new0(threats, 1);
    known->weaknesses = catalogue_new();
    feed_sink to_catalogue = catalogue_sink(known->weaknesses);
    store_replay(data, &to_catalogue);
    store_replay(data, &(feed_sink){known, .mitigation = take_mitigation, .capec = take_pattern});
    return known;
}

void threats_free(threats *known)
{
    if (!known)
        return;
    for (size_t cwe = 0; cwe <= CATALOGUE_MAX_ID; cwe++) {
        json_decref(known->mitigations[cwe]);
        json_decref(known->patterns[cwe]);
    }
    catalogue_free(known->weaknesses);
    g_free(known);
}

json_t *threats_weakness_name(const threats *known, unsigned cwe)
{
    const cwe_entry *entry = catalogue_get(known->weaknesses, cwe);
    const char *name = entry ? entry->name : "", *start = strstr(name, "('");
    const char *end = start ? strstr(start + 2, "')") : NULL;
    return end ? json_stringn(start + 2, (size_t)(end - start - 2)) : json_string(name);
}

/* Copies of the items of the nearest weakness that has any, each marked with where it is from. */
static json_t *inherit(const threats *known, json_t *const *lists, unsigned cwe)
{
    unsigned lineage[CATALOGUE_MAX_LINEAGE];
    size_t count = catalogue_lineage(known->weaknesses, cwe, lineage), step = 0, index;
    while (step < count && !(lineage[step] <= CATALOGUE_MAX_ID && lists[lineage[step]]))
        step++;
    json_t *list = step < count ? json_deep_copy(lists[lineage[step]]) : json_array(), *item;
    json_array_foreach (list, index, item)
        json_object_set_new(item, "inherited_from",
                            step ? json_sprintf("CWE-%u", lineage[step]) : json_null());
    return list;
}

json_t *threats_patterns(const threats *known, unsigned cwe)
{
    return inherit(known, known->patterns, cwe);
}

json_t *threats_mitigations(const threats *known, unsigned cwe)
{
    return inherit(known, known->mitigations, cwe);
}

attack_set threats_classes(const threats *known, unsigned cwe)
{
    unsigned lineage[CATALOGUE_MAX_LINEAGE];
    attack_set classes = 0;
    for (size_t count = catalogue_lineage(known->weaknesses, cwe, lineage); count > 0; count--)
        classes |= attack_lookup(lineage[count - 1]);
    return classes;
}
