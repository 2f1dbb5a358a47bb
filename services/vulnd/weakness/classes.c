#include "services/vulnd/weakness/classes.h"

typedef struct {
    char *id;
    size_t texts;  /* with this label, or one that the view maps to it */
    size_t pooled; /* with a rare label below it */
    json_t *description;
} label_tally;

typedef struct {
    const catalogue *weaknesses;
    class_rules rules;
    GHashTable *tallies; /* by id */
} class_chooser;

static void tally_free(void *item)
{
    label_tally *tally = item;
    json_decref(tally->description);
    g_free(tally->id);
    g_free(tally);
}

static label_tally *tally_of(class_chooser *chooser, const char *id)
{
    label_tally *tally = g_hash_table_lookup(chooser->tallies, id);
    if (!tally) {
        tally = g_new0(label_tally, 1);
        tally->id = g_strdup(id);
        g_hash_table_insert(chooser->tallies, tally->id, tally);
    }
    return tally;
}

static label_tally *tally_of_number(class_chooser *chooser, unsigned number)
{
    char id[sizeof "CWE-4294967295"];
    g_snprintf(id, sizeof id, "CWE-%u", number);
    return tally_of(chooser, id);
}

/* Where a label is counted; NULL if it is out of scope. */
static label_tally *place_of(class_chooser *chooser, const char *label)
{
    if (chooser->rules.scope == SCOPE_ALL)
        return tally_of(chooser, label);
    unsigned number = catalogue_simplify(chooser->weaknesses, label_number(label));
    return number ? tally_of_number(chooser, number) : NULL;
}

static class_scope choose_scope(const labelled_text *texts, size_t count,
                                const catalogue *weaknesses)
{
    size_t placed = 0;
    for (size_t index = 0; index < count; index++)
        placed += catalogue_simplify(weaknesses, label_number(texts[index].labels[0])) != 0;
    return 4 * placed >= 3 * count ? SCOPE_VIEW : SCOPE_ALL;
}

/* Writes the places in scope above a label, the nearest first. */
static size_t ancestors_of(class_chooser *chooser, const char *label,
                           label_tally *ancestors[CATALOGUE_MAX_LINEAGE])
{
    unsigned lineage[CATALOGUE_MAX_LINEAGE];
    size_t count = catalogue_lineage(chooser->weaknesses, label_number(label), lineage), kept = 0;
    for (size_t index = 1; index < count; index++)
        if (chooser->rules.scope == SCOPE_ALL ||
            catalogue_simplify(chooser->weaknesses, lineage[index]) == lineage[index])
            ancestors[kept++] = tally_of_number(chooser, lineage[index]);
    return kept;
}

static bool is_rare(const class_chooser *chooser, const label_tally *tally)
{
    return tally->texts < chooser->rules.least_texts;
}

static int by_texts(const void *left, const void *right)
{
    const label_tally *first = left, *second = right;
    if (first->texts != second->texts)
        return first->texts > second->texts ? -1 : 1;
    return strcmp(first->id, second->id);
}

/* Each rare class joins its nearest ancestor that would then have enough texts. */
static void group_rare(class_chooser *chooser)
{
    g_autoptr(GList) tallies = g_list_sort(g_hash_table_get_values(chooser->tallies), by_texts);
    label_tally *ancestors[CATALOGUE_MAX_LINEAGE];
    for (GList *link = tallies; link; link = link->next) {
        const label_tally *tally = link->data;
        size_t count = is_rare(chooser, tally) ? ancestors_of(chooser, tally->id, ancestors) : 0;
        for (size_t index = 0; index < count; index++)
            ancestors[index]->pooled += tally->texts;
    }
    for (GList *link = g_list_last(tallies); link; link = link->prev) {
        label_tally *tally = link->data;
        size_t count = is_rare(chooser, tally) ? ancestors_of(chooser, tally->id, ancestors) : 0;
        for (size_t index = 0; index < count && tally->texts; index++)
            if (ancestors[index]->texts + ancestors[index]->pooled >= chooser->rules.least_texts) {
                ancestors[index]->texts += tally->texts;
                tally->texts = 0;
            }
    }
}

static json_t *name_class(const catalogue *weaknesses, const char *id)
{
    const cwe_entry *entry = catalogue_get(weaknesses, label_number(id));
    return json_pack("{ss ss}", "id", id, "name", entry ? entry->name : "");
}

static json_t *describe(const catalogue *weaknesses, const char *id)
{
    json_t *description = name_class(weaknesses, id), *parents = json_array();
    unsigned lineage[CATALOGUE_MAX_LINEAGE];
    size_t count = catalogue_lineage(weaknesses, label_number(id), lineage);
    for (size_t index = 1; index < count; index++) {
        g_autofree char *parent = g_strdup_printf("CWE-%u", lineage[index]);
        json_array_append_new(parents, name_class(weaknesses, parent));
    }
    json_object_set_new(description, "covers", json_pack("[s]", id));
    json_object_set_new(description, "parents", parents);
    return description;
}

/* Gives a catalogue entry that is no class to the class that stands for it, if one does. */
static void cover(class_chooser *chooser, unsigned number)
{
    const label_tally *own = tally_of_number(chooser, number);
    label_tally *owner = place_of(chooser, own->id), *ancestors[CATALOGUE_MAX_LINEAGE];
    size_t count =
        owner && !chooser->rules.drop_rare ? ancestors_of(chooser, owner->id, ancestors) : 0;
    for (size_t index = 0; index < count && !owner->description; index++)
        owner = ancestors[index];
    if (owner && owner != own && owner->description)
        json_array_append_new(json_object_get(owner->description, "covers"), json_string(own->id));
}

json_t *classes_choose(const labelled_text *texts, size_t count, const catalogue *weaknesses,
                       class_rules rules)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tally_free);
    if (rules.scope == SCOPE_AUTO)
        rules.scope = choose_scope(texts, count, weaknesses);
    class_chooser chooser = {weaknesses, rules, by_id};
    for (size_t index = 0; index < count; index++)
        for (size_t label = 0; label < texts[index].label_count; label++) {
            label_tally *place = place_of(&chooser, texts[index].labels[label]);
            if (place)
                place->texts++;
        }
    if (!rules.drop_rare)
        group_rare(&chooser);

    json_t *classes = json_array();
    g_autoptr(GList) tallies = g_list_sort(g_hash_table_get_values(by_id), by_texts);
    for (GList *link = tallies; link && !is_rare(&chooser, link->data); link = link->next) {
        label_tally *tally = link->data;
        tally->description = describe(weaknesses, tally->id);
        json_array_append(classes, tally->description);
    }
    for (unsigned number = 1; number <= CATALOGUE_MAX_ID; number++)
        if (catalogue_get(weaknesses, number))
            cover(&chooser, number);
    return classes;
}
