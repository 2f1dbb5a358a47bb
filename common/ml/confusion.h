/* A confusion matrix, and the measures that follow from it. A ratio of nothing to nothing is NaN,
 * never a score. */
#ifndef ML_CONFUSION_H
#define ML_CONFUSION_H

#include <glib.h>

typedef struct {
    size_t classes;
    size_t counts[]; /* a row for each true class, a column for each predicted one */
} confusion;

confusion *confusion_new(size_t classes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(confusion, g_free)

void confusion_add(confusion *matrix, size_t actual, size_t predicted);

/* Adds `part` to `total`. Classes that `total` lacks count as its last one, so a total of two
 * classes sees class 0 against all the others. */
void confusion_merge(confusion *total, const confusion *part);

size_t confusion_total(const confusion *matrix);
double confusion_accuracy(const confusion *matrix);

typedef struct {
    size_t support; /* examples that are truly of the class */
    double precision, recall, f1;
} class_measures;

class_measures confusion_measures(const confusion *matrix, size_t class_index);

/* The mean F1 of the classes that occur or are predicted. */
double confusion_macro_f1(const confusion *matrix);

#endif
