#include "services/anomalyd/lab/options.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_PAIRS = 100, MOST_PAIRS = 200000, MOST_TRIALS = 1000, MOST_SECONDS = 86400 };

bool option_choice(const char *option, const char *given, const char *const *names,
                   unsigned *choice, ferrule_error *error)
{
    for (unsigned index = 0; given && names[index]; index++) {
        if (g_ascii_strcasecmp(given, names[index]) == 0) {
            *choice = index;
            return true;
        }
    }
    g_autofree char *choices = g_strjoinv(", ", (char **)names);
    if (!given)
        return error_set(error, FERRULE_INVALID, "%s is missing; choose from: %s", option, choices);
    return error_set(error, FERRULE_INVALID, "%s has no \"%s\"; choose from: %s", option, given,
                     choices);
}

bool option_range(const char *option, double given, double lowest, double highest,
                  ferrule_error *error)
{
    return (given >= lowest && given <= highest) ||
           error_set(error, FERRULE_INVALID,
                     "%s cannot be %.10g; give a number from %.10g to %.10g", option, given, lowest,
                     highest);
}

bool option_kind(const char *option, const char *given, fault_kind *kind, ferrule_error *error)
{
    const char *names[FAULT_GENERATED_KINDS + 1] = {0};
    for (fault_kind each = 0; each <= FAULT_SPIKE; each++)
        names[each] = fault_kind_name(each);
    return option_choice(option, given, names, kind, error);
}

static bool add_cell(cell_list *list, fault_cell cell, ferrule_error *error)
{
    return cells_add(list, cell) ||
           error_set(error, FERRULE_INVALID, "--faults names more than %d cells; leave some out",
                     GRID_MAX_CELLS);
}

/* KIND:INTENSITY */
static bool add_exact(cell_list *list, const char *name, const char *number, ferrule_error *error)
{
    char *end;
    fault_cell cell = {.intensity = g_ascii_strtod(number, &end)};
    if (!option_kind("--faults", name, &cell.kind, error))
        return false;
    if (end == number || *end)
        return error_set(error, FERRULE_INVALID,
                         "--faults: \"%s\" is no intensity; write, for example, %s:0.5", number,
                         name);
    cell.intensity = round(cell.intensity * CELL_PRECISION) / CELL_PRECISION;
    return option_range("an intensity", cell.intensity, 0, CELL_MAX_INTENSITY, error) &&
           add_cell(list, cell, error);
}

/* all, strong or KIND */
static bool add_from_grid(cell_list *list, const char *name, ferrule_error *error)
{
    bool all = strcmp(name, "all") == 0, strong = strcmp(name, "strong") == 0;
    fault_kind kind = FAULT_KIND_COUNT;
    if (!all && !strong && !option_kind("--faults", name, &kind, error))
        return false;
    cell_list whole = cells_whole_grid();
    for (const fault_cell *cell = whole.cells; cell < whole.cells + whole.count; cell++)
        if ((all || cell->kind == kind || (strong && cell_is_strong(cell))) &&
            !add_cell(list, *cell, error))
            return false;
    return true;
}

bool option_faults(const char *given, cell_list *list, ferrule_error *error)
{
    g_auto(GStrv) items = g_strsplit(given, ",", -1);
    list->count = 0;
    for (char **item = items; *item; item++) {
        char *colon = strchr(g_strstrip(*item), ':');
        if (colon)
            *colon = '\0';
        if (!(colon ? add_exact(list, *item, colon + 1, error) : add_from_grid(list, *item, error)))
            return false;
    }
    return list->count > 0 ||
           error_set(error, FERRULE_INVALID, "--faults is empty; give " FAULTS_HELP);
}

bool option_effort(int pairs, int trials, double seconds, training_plan *plan, ferrule_error *error)
{
    plan->pairs = (size_t)pairs;
    plan->trials = (unsigned)trials;
    plan->seconds = seconds;
    return (pairs == 0 || option_range("--pairs", pairs, LEAST_PAIRS, MOST_PAIRS, error)) &&
           option_range("--trials", trials, 1, MOST_TRIALS, error) &&
           option_range("--seconds", seconds, 0.1, MOST_SECONDS, error);
}

bool option_output(const char *path, const char *input, ferrule_error *error)
{
    if (!path)
        return true;
    g_autofree char *folder = g_path_get_dirname(path);
    struct stat target, source;
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR) || access(folder, W_OK) != 0)
        return error_set(error, FERRULE_INVALID,
                         "cannot write %s: its folder is missing or read-only; check the path",
                         path);
    if (stat(path, &target) != 0)
        return true;
    if (!S_ISREG(target.st_mode))
        return error_set(error, FERRULE_INVALID, "%s is not a plain file; give a file's name",
                         path);
    if (stat(input, &source) == 0 && source.st_dev == target.st_dev &&
        source.st_ino == target.st_ino)
        return error_set(error, FERRULE_INVALID,
                         "%s is also an input, and would be lost; write to another file", path);
    return true;
}
