#include "common/runtime/command.h"
#include "common/sdk/member/file.h"
#include "services/vulnd/llm/ask/template.h"
#include "services/vulnd/llm/commands.h"

static bool write_templates(command_line *line, void *context G_GNUC_UNUSED, ferrule_error *error)
{
    const char *folder = line->operands[0];
    g_autoptr(templates) built_in = templates_load(NULL, error);
    if (!built_in || !file_make_directory(folder, error))
        return false;
    for (template_id id = 0; id < TEMPLATE_COUNT; id++) {
        g_autofree char *path = g_build_filename(folder, template_file_name(id), NULL);
        g_autofree char *shown = g_utf8_make_valid(path, -1);
        bool kept = g_file_test(path, G_FILE_TEST_EXISTS);
        if (!kept && !file_write(path, bytes_of_text(built_in->texts[id]), error))
            return false;
        command_report(line, json_pack("{ss sb}", "path", shown, "written", !kept), "%s %s",
                       kept ? "kept" : "wrote", path);
    }
    return true;
}

int review_templates_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule code templates", "FOLDER",
                                   "Write out the prompts' templates, to edit and pass to "
                                   "--templates. Files that exist are kept.",
                                   "ferrule code templates prompts", NULL};
    return command_run(&syntax, argc, argv, write_templates, NULL);
}
