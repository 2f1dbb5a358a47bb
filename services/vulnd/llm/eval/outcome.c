#include "services/vulnd/llm/eval/outcome.h"

#include "common/sdk/member/file.h"
#include "services/vulnd/code/source.h"

static void contender_clear(void *item)
{
    g_free(((contender *)item)->verdicts);
    g_free(((contender *)item)->name);
}

GArray *contenders_new(void)
{
    GArray *contenders = g_array_new(FALSE, FALSE, sizeof(contender));
    g_array_set_clear_func(contenders, contender_clear);
    return contenders;
}

static verdict *enter(GArray *contenders, const char *name, size_t trials)
{
    contender rival = {g_utf8_make_valid(name, -1), g_new(verdict, trials)};
    g_array_append_val(contenders, rival);
    return rival.verdicts;
}

void contenders_add(GArray *contenders, const char *name, const GArray *trials, detector which)
{
    verdict *verdicts = enter(contenders, name, trials->len);
    for (guint i = 0; i < trials->len; i++)
        verdicts[i] = g_array_index(trials, trial, i).verdicts[which];
}

void contenders_add_grades(GArray *contenders, const GArray *trials)
{
    for (unsigned threshold = 1; threshold <= ANSWER_HIGHEST_GRADE; threshold++) {
        g_autofree char *name = g_strdup_printf("grade %u or more", threshold);
        verdict *verdicts = enter(contenders, name, trials->len);
        for (guint i = 0; i < trials->len; i++) {
            const opinion *view = &g_array_index(trials, trial, i).view;
            verdicts[i] = view->verdict == VERDICT_UNDETERMINED ? VERDICT_UNDETERMINED
                          : view->grade >= threshold            ? VERDICT_VULNERABLE
                                                                : VERDICT_CLEAN;
        }
    }
}

/* "12.c", or a path that ends so; 0 for anything else. */
static size_t exported_number(const char *line, size_t trials)
{
    const char *slash = strrchr(line, '/'), *name = slash ? slash + 1 : line;
    char *end;
    guint64 number = g_ascii_strtoull(name, &end, 10);
    return strcmp(end, ".c") == 0 && number <= trials ? number : 0;
}

bool contenders_add_listed(GArray *contenders, const char *path, size_t trials,
                           ferrule_error *error)
{
    g_autofree char *text = code_read_text(path, CODE_LARGEST_FILE, error);
    if (!text)
        return false;
    g_autofree char *name = g_path_get_basename(path);
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    verdict *verdicts = enter(contenders, name, trials);
    for (size_t i = 0; i < trials; i++)
        verdicts[i] = VERDICT_CLEAN;
    for (size_t i = 0; lines[i]; i++) {
        size_t number = exported_number(g_strstrip(lines[i]), trials);
        if (number > 0)
            verdicts[number - 1] = VERDICT_VULNERABLE;
        else if (*lines[i])
            return error_set(error, FERRULE_INVALID,
                             "%s, line %zu: this is no exported function; list names from 1.c to "
                             "%zu.c, one a line",
                             path, i + 1, trials);
    }
    return true;
}

score contender_score(const contender *rival, const GArray *trials)
{
    score total = {0};
    for (guint i = 0; i < trials->len; i++) {
        const trial *item = &g_array_index(trials, trial, i);
        if (item->is_fixed)
            score_add_pair(&total, rival->verdicts[i - 1], rival->verdicts[i]);
        else if (!sample_is_pair(item->source))
            score_add(&total, item->source->vulnerable, rival->verdicts[i]);
    }
    return total;
}

bool trials_export(const GArray *trials, const char *folder, ferrule_error *error)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (listing && g_dir_read_name(listing))
        return error_set(error, FERRULE_INVALID, "%s is not empty; give --export a new folder",
                         folder);
    if (!file_make_directory(folder, error))
        return false;
    for (guint i = 0; i < trials->len; i++) {
        g_autofree char *path = g_strdup_printf("%s/%u.c", folder, i + 1);
        if (!g_file_set_contents_full(path, trial_code(&g_array_index(trials, trial, i)), -1,
                                      G_FILE_SET_CONTENTS_NONE, 0600, NULL))
            return file_fail(error, "write", path);
    }
    return true;
}

bool trials_save(const GArray *trials, const GArray *contenders, const char *path,
                 ferrule_error *error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < trials->len; i++) {
        const trial *item = &g_array_index(trials, trial, i);
        json_t *verdicts = json_object();
        for (guint j = 0; j < contenders->len; j++) {
            const contender *rival = &g_array_index(contenders, contender, j);
            json_object_set_new(verdicts, rival->name,
                                json_string(verdict_name(rival->verdicts[i])));
        }
        g_autoptr(json_t) entry =
            json_pack("{sI ss ss ss sb sb so so*}", "number", (json_int_t)i + 1, "name",
                      item->source->name, "advisory", item->source->advisory, "commit",
                      item->source->commit, "vulnerable", trial_is_vulnerable(item), "parsed",
                      item->parsed, "verdicts", verdicts, "reason", json_string(item->view.reason));
        g_autofree char *line = json_dumps(entry, JSON_COMPACT);
        g_string_append_printf(lines, "%s\n", line);
    }
    return file_write(path, bytes_of_text(lines->str), error);
}
