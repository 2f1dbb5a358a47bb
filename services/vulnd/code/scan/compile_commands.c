/* Clang's JSON compilation database. */
#include "services/vulnd/code/scan/plan.h"

#include "common/sdk/member/json.h"

static char **words_of(const json_t *entry)
{
    const char *command = json_string_value(json_object_get(entry, "command"));
    const json_t *arguments = json_object_get(entry, "arguments");
    char **words = NULL;
    if (!json_is_array(arguments))
        return command && g_shell_parse_argv(command, NULL, &words, NULL) ? words : NULL;
    words = g_new0(char *, json_array_size(arguments) + 1);
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const char *word = json_string_value(json_array_get(arguments, i));
        words[i] = g_strdup(word ? word : "");
    }
    return words;
}

/* The value of `-Xvalue` or `-X value` at `*word`, which moves on past it; or NULL. */
static const char *value_of(char ***word, const char *flag)
{
    if (!g_str_has_prefix(**word, flag))
        return NULL;
    const char *joined = **word + strlen(flag);
    return *joined ? joined : (*word)[1] ? *++*word : NULL;
}

static void read_flags(code_build *build, char **word, const char *folder)
{
    for (const char *value; *word; word++) {
        if ((value = value_of(&word, "-D")))
            g_ptr_array_add(build->defines, g_strdup(value));
        else if ((value = value_of(&word, "-U")))
            g_ptr_array_add(build->undefines, g_strdup(value));
        else if ((value = value_of(&word, "-I")) || (value = value_of(&word, "-iquote")))
            g_ptr_array_add(build->include_folders, code_path_usual(value, folder));
        else if ((value = value_of(&word, "-include")) || (value = value_of(&word, "-imacros")))
            g_ptr_array_add(build->first_headers, code_path_usual(value, folder));
    }
}

static void *copy_text(const void *text, void *unused)
{
    (void)unused;
    return g_strdup(text);
}

/* What the command line says comes last, and so wins, though any -U outweighs a -D. */
static const code_build *make_build(code_plan *plan, char **words, const char *folder)
{
    const code_build *given = plan->builds->pdata[0];
    code_build *build = code_plan_add_build(plan);
    build->is_complete = true;
    read_flags(build, words, folder);
    g_ptr_array_extend(build->defines, given->defines, copy_text, NULL);
    g_ptr_array_extend(build->undefines, given->undefines, copy_text, NULL);
    g_ptr_array_extend(build->include_folders, given->include_folders, copy_text, NULL);
    return build;
}

bool code_plan_add_commands(code_plan *plan, const char *text, const char *path,
                            ferrule_error *error)
{
    g_autofree char *own_folder = g_path_get_dirname(path);
    g_autofree char *beside = g_canonicalize_filename(own_folder, NULL);
    json_error_t problem = {.text = "it is not a list"};
    g_autoptr(json_t) entries = json_loads(text, 0, &problem);
    if (!json_is_array(entries))
        return error_set(error, FERRULE_INVALID, "%s is not a compilation database: %s", path,
                         entries ? "it is not a list" : problem.text);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        const char *directory, *name;
        g_auto(GStrv) words = words_of(entry);
        if (!words || json_unpack(entry, "{s:s, s:s}", "directory", &directory, "file", &name) != 0)
            return error_set(
                error, FERRULE_INVALID,
                "entry %zu of %s lacks its directory, file or command; generate it again", i + 1,
                path);
        g_autofree char *folder = g_canonicalize_filename(directory, beside);
        g_autofree char *usual = code_path_usual(name, folder);
        code_file *file = g_hash_table_lookup(plan->by_path, usual);
        if (file && file->build == plan->builds->pdata[0])
            file->build = make_build(plan, words, folder);
    }
    if (plan->builds->len == 1)
        return error_set(error, FERRULE_INVALID,
                         "%s lists none of the files to scan; generate it for this checkout", path);
    return true;
}
