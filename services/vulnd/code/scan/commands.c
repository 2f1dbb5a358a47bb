#include "services/vulnd/code/scan/commands.h"

#include "common/io/report/grid.h"
#include "services/vulnd/code/engine/rules.h"

int code_command_run(const command_syntax *syntax, int argc, char **argv, command_action act,
                     void *context)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    bool in_options = true;
    for (char **word = argv; word < argv + argc; word++) {
        in_options &= !g_str_equal(*word, "--");
        bool is_joined =
            in_options && strlen(*word) > 2 && **word == '-' && strchr("DUIj", (*word)[1]);
        if (is_joined)
            g_ptr_array_add(owned, g_strndup(*word, 2));
        g_ptr_array_add(owned, g_strdup(*word + (is_joined ? 2 : 0)));
    }
    int count = (int)owned->len;
    g_ptr_array_add(owned, NULL);
    g_autofree char **words = g_memdup2(owned->pdata, owned->len * sizeof *words);
    return command_run(syntax, count, words, act, context);
}

static bool list_rules(command_line *line, void *context, ferrule_error *error G_GNUC_UNUSED)
{
    const gboolean *functions = context;
    if (*functions) {
        if (line->json)
            command_print_json(json_pack("{s:s}", "rules", code_default_rules));
        else
            fputs(code_default_rules, stdout);
        return true;
    }
    g_autoptr(grid) cells = grid_new("rule|CWE|finds");
    for (const code_rule *rule = checks; rule < checks + CHECK_COUNT; rule++) {
        grid_add(cells, "%s", rule->id);
        grid_add(cells, "%u", rule->cwe);
        grid_add(cells, "%s", rule->title);
        if (line->json)
            command_print_json(json_pack("{s:s, s:i, s:s, s:s}", "rule", rule->id, "cwe",
                                         (int)rule->cwe, "title", rule->title, "hint", rule->hint));
    }
    if (!line->json)
        grid_print(cells, stdout);
    return true;
}

int code_rules_command(int argc, char **argv)
{
    gboolean functions = FALSE;
    const GOptionEntry entries[] = {{"functions", 0, 0, G_OPTION_ARG_NONE, &functions,
                                     "Print what is known of library functions instead", NULL},
                                    G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {"ferrule code rules", NULL, "Lists what a scan looks for.",
                                   "ferrule code rules --functions", entries};
    return command_run(&syntax, argc, argv, list_rules, &functions);
}
