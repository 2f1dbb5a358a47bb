/* A model is asked about tomorrow's flaws, and the way they are labelled drifts: what was CWE-119
 * in 2015 is CWE-787 today. So old texts weigh less, as do labels that MITRE now discourages, and
 * the newest texts are the ones held out, which calibrates the model on a step into the future. */
#include "services/vulnd/weakness/syllabus.h"

#include <math.h>

#include "services/vulnd/weakness/words.h"

enum { HELD_OUT_ONE_IN = 10, MOST_HELD_OUT = 6000, BALANCE_TEXTS = 20, MANY_TEXTS = 20000 };

#define HALF_LIFE_YEARS 3.0
#define DISCOURAGED_WEIGHT 0.6F
#define BALANCE_POWER 0.25 /* 0 leaves the classes their sizes; 1 would make them equal */
#define OWN_ENTRY_WEIGHT 3.0F

typedef struct {
    lesson taught;
    uint32_t year;
    uint64_t place; /* later ones are held out first */
} ranked_lesson;

static int by_place(const void *left, const void *right)
{
    const ranked_lesson *first = left, *second = right;
    return (first->place > second->place) - (first->place < second->place);
}

static bool is_discouraged(const catalogue *weaknesses, const weakness_model *model, size_t index)
{
    const cwe_entry *entry =
        catalogue_get(weaknesses, label_number(weakness_model_class(model, index)->id));
    return entry && entry->discouraged;
}

/* Copies of a text get one place, so that none is tested on its twin. */
static GArray *rank_texts(const labelled_text *texts, size_t count, const weakness_model *model,
                          bool by_date, uint64_t seed)
{
    GArray *ranked = g_array_new(FALSE, FALSE, sizeof(ranked_lesson));
    for (const labelled_text *text = texts; text < texts + count; text++) {
        ranked_lesson item = {{.text = text->text, .weight = 1}, by_date ? text->year : 0, 0};
        for (size_t label = 0; label < text->label_count; label++) {
            uint32_t class_index = weakness_model_class_of(model, text->labels[label]);
            if (class_index != NO_CLASS && !lesson_has(&item.taught, class_index))
                item.taught.labels[item.taught.label_count++] = class_index;
        }
        item.place =
            (uint64_t)item.year << 32 | words_pair(labelled_text_hash(text), (uint32_t)seed);
        if (item.taught.label_count)
            g_array_append_val(ranked, item);
    }
    g_array_sort(ranked, by_place);
    return ranked;
}

static void add_entry_lessons(GArray *lessons, GStringChunk *strings, const cwe_entry *entry,
                              lesson taught)
{
    g_autofree char *all = g_strjoin(";", entry->name, entry->alternate_terms, NULL);
    g_auto(GStrv) terms = g_strsplit(all, ";", -1);
    taught.text = entry->description;
    g_array_append_val(lessons, taught);
    for (char **term = terms; *term; term++) {
        taught.text = g_string_chunk_insert(strings, *term);
        if (**term)
            g_array_append_val(lessons, taught);
    }
}

/* The names and definitions of the entries that a class covers: for a rare class, most of what
 * there is to learn from. */
static void add_catalogue(syllabus *course, const catalogue *weaknesses,
                          const weakness_model *model)
{
    for (unsigned number = 1; number <= CATALOGUE_MAX_ID; number++) {
        const cwe_entry *entry = catalogue_get(weaknesses, number);
        if (!entry || !entry->is_weakness)
            continue;
        g_autofree char *id = g_strdup_printf("CWE-%u", number);
        uint32_t class_index = weakness_model_class_of(model, id);
        if (class_index == NO_CLASS)
            continue;
        bool is_own = strcmp(weakness_model_class(model, class_index)->id, id) == 0;
        add_entry_lessons(course->lessons, course->strings, entry,
                          (lesson){NULL, {class_index}, 1, is_own ? OWN_ENTRY_WEIGHT : 1});
    }
}

static void add_texts(syllabus *course, const GArray *ranked)
{
    /* A few stray ids from next year must not age all the others. */
    guint recent = ranked->len - 1 - MIN(ranked->len / 50, MOST_HELD_OUT);
    double now = g_array_index(ranked, ranked_lesson, recent).year;
    for (guint index = 0; index < ranked->len; index++) {
        ranked_lesson item = g_array_index(ranked, ranked_lesson, index);
        double age = item.year ? fmax(now - item.year, 0) : 0;
        item.taught.weight = (float)fmax(exp2(-age / HALF_LIFE_YEARS), 1e-3);
        g_array_append_val(course->lessons, item.taught);
    }
}

static void balance(syllabus *course, const catalogue *weaknesses, const weakness_model *model)
{
    size_t classes = weakness_model_classes(model);
    lesson *lessons = (lesson *)course->lessons->data;
    g_autofree double *sizes = g_new0(double, classes);
    double total = 0, power = course->is_short ? BALANCE_POWER / 2 : BALANCE_POWER;
    for (lesson *item = lessons; item < lessons + course->lessons->len; item++) {
        item->weight *= is_discouraged(weaknesses, model, item->labels[0]) ? DISCOURAGED_WEIGHT : 1;
        sizes[item->labels[0]] += item->weight;
        total += item->weight;
    }
    for (lesson *item = lessons; item < lessons + course->lessons->len; item++)
        item->weight *= (float)pow((total / (double)classes + BALANCE_TEXTS) /
                                       (sizes[item->labels[0]] + BALANCE_TEXTS),
                                   power);
}

static uint32_t *find_vague_parents(const catalogue *weaknesses, const weakness_model *model)
{
    size_t classes = weakness_model_classes(model);
    uint32_t *parents = g_new(uint32_t, classes);
    for (size_t index = 0; index < classes; index++) {
        unsigned lineage[CATALOGUE_MAX_LINEAGE];
        size_t count = catalogue_lineage(
            weaknesses, label_number(weakness_model_class(model, index)->id), lineage);
        uint32_t parent = NO_CLASS;
        for (size_t step = 1; step < count && parent == NO_CLASS; step++) {
            g_autofree char *id = g_strdup_printf("CWE-%u", lineage[step]);
            parent = weakness_model_class_of(model, id);
        }
        bool is_vague =
            parent != NO_CLASS && parent != index && is_discouraged(weaknesses, model, parent);
        parents[index] = is_vague ? parent : NO_CLASS;
    }
    return parents;
}

syllabus syllabus_draw_up(const labelled_text *texts, size_t count, const catalogue *weaknesses,
                          const weakness_model *model, uint64_t seed)
{
    size_t dated = 0;
    for (size_t index = 0; index < count; index++)
        dated += texts[index].year != 0;
    syllabus course = {.lessons = g_array_new(FALSE, FALSE, sizeof(lesson)),
                       .strings = g_string_chunk_new(1 << 16),
                       .by_date = 2 * dated > count,
                       .vague_parents = find_vague_parents(weaknesses, model)};
    g_autoptr(GArray) ranked = rank_texts(texts, count, model, course.by_date, seed);
    course.texts = ranked->len;
    course.is_short = ranked->len < MANY_TEXTS;
    course.held_out = MIN(ranked->len / HELD_OUT_ONE_IN, MOST_HELD_OUT);
    add_catalogue(&course, weaknesses, model);
    if (ranked->len)
        add_texts(&course, ranked);
    balance(&course, weaknesses, model);
    return course;
}

void syllabus_clear(syllabus *course)
{
    g_free(course->vague_parents);
    g_string_chunk_free(course->strings);
    g_array_unref(course->lessons);
}
