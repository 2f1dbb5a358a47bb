#include "services/vulnd/code/finding.h"

static char *copy(const char *text)
{
    return text ? g_utf8_make_valid(text, -1) : NULL;
}

static void clear_step(void *element)
{
    code_step *step = element;
    g_free(step->path);
    g_free(step->note);
}

static void clear_omission(void *element)
{
    code_omission *omission = element;
    g_free(omission->path);
    g_free(omission->function);
    g_free(omission->reason);
}

static void free_finding(void *element)
{
    code_finding *finding = element;
    char *owned[] = {finding->rule,        finding->title,      finding->hint,   finding->message,
                     finding->path,        finding->function,   finding->review, finding->excerpt,
                     finding->fingerprint, finding->suppression};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
    g_array_unref(finding->steps);
    g_free(finding);
}

static GArray *array_of(size_t size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, FALSE, (guint)size);
    g_array_set_clear_func(array, clear);
    return array;
}

GArray *code_omissions_new(void)
{
    return array_of(sizeof(code_omission), clear_omission);
}

code_results *code_results_new(void)
{
    code_results *results = g_new0(code_results, 1);
    results->findings = g_ptr_array_new_with_free_func(free_finding);
    results->undetermined = code_omissions_new();
    results->skipped = code_omissions_new();
    return results;
}

void code_results_free(code_results *results)
{
    if (!results)
        return;
    g_ptr_array_unref(results->findings);
    g_array_unref(results->undetermined);
    g_array_unref(results->skipped);
    g_free(results);
}

code_finding *code_results_add(code_results *results, const code_rule *rule,
                               code_confidence confidence, const char *path, const char *function,
                               uint32_t line, const char *message)
{
    code_finding *finding = g_new(code_finding, 1);
    *finding = (code_finding){.rule = copy(rule->id),
                              .cwe = rule->cwe,
                              .title = copy(rule->title),
                              .hint = copy(rule->hint),
                              .confidence = confidence,
                              .message = copy(message),
                              .path = copy(path),
                              .function = copy(function),
                              .line = line,
                              .steps = array_of(sizeof(code_step), clear_step)};
    g_ptr_array_add(results->findings, finding);
    return finding;
}

void code_finding_add_step(code_finding *finding, const char *path, uint32_t line, const char *note)
{
    code_step step = {copy(path), line, copy(note)};
    g_array_append_val(finding->steps, step);
}

void code_omit(GArray *omissions, const char *path, const char *function, uint32_t first_line,
               uint32_t last_line, const char *reason)
{
    code_omission omission = {copy(path), copy(function), first_line, last_line, copy(reason)};
    g_array_append_val(omissions, omission);
}

void code_results_undetermined(code_results *results, const code_function *function,
                               const char *reason)
{
    code_omit(results->undetermined, function->unit->path, function->name, function->first_line,
              function->last_line, reason);
}

static void move_omissions(GArray *to, GArray *from)
{
    gsize count;
    g_autofree code_omission *taken = g_array_steal(from, &count);
    g_array_append_vals(to, taken, (guint)count);
}

void code_results_merge(code_results *results, code_results *part)
{
    gsize count;
    g_autofree void **taken = g_ptr_array_steal(part->findings, &count);
    for (gsize i = 0; i < count; i++)
        g_ptr_array_add(results->findings, taken[i]);
    move_omissions(results->undetermined, part->undetermined);
    move_omissions(results->skipped, part->skipped);
    results->files += part->files;
    results->lines += part->lines;
    results->functions += part->functions;
    part->files = part->lines = part->functions = 0;
}

static int compare_places(const code_finding *a, const code_finding *b)
{
    int order = strcmp(a->path, b->path);
    if (!order)
        order = (a->line > b->line) - (a->line < b->line);
    return order ? order : strcmp(a->rule, b->rule);
}

static int by_place_then_merit(const void *left, const void *right)
{
    const code_finding *a = *(code_finding *const *)left, *b = *(code_finding *const *)right;
    int order = compare_places(a, b);
    if (!order)
        order = (int)b->confidence - (int)a->confidence;
    return order ? order : (int)a->steps->len - (int)b->steps->len;
}

int code_omission_compare(const void *left, const void *right)
{
    const code_omission *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    if (!order)
        order = (a->first_line > b->first_line) - (a->first_line < b->first_line);
    return order ? order : strcmp(a->reason, b->reason);
}

void code_results_settle(code_results *results)
{
    g_ptr_array_sort(results->findings, by_place_then_merit);
    gsize count;
    g_autofree code_finding **all = (code_finding **)g_ptr_array_steal(results->findings, &count);
    const code_finding *kept = NULL;
    for (gsize i = 0; i < count; i++) {
        if (kept && compare_places(kept, all[i]) == 0) {
            free_finding(all[i]);
        } else {
            kept = all[i];
            g_ptr_array_add(results->findings, all[i]);
        }
    }
    g_array_sort(results->undetermined, code_omission_compare);
    g_array_sort(results->skipped, code_omission_compare);
}

const char *code_confidence_name(code_confidence confidence)
{
    static const char *const names[] = {"low", "medium", "high"};
    return names[confidence];
}
