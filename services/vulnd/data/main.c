/* ferrule data: the vulnerability data that assessments rest on. */
#include "services/vulnd/data/import.h"
#include "services/vulnd/data/sources.h"
#include "services/vulnd/data/sync.h"

static bool import(command_line *line, G_GNUC_UNUSED void *context, ferrule_error *error)
{
    g_autofree char *folder = store_folder(line->directory);
    g_autoptr(progress) bar = progress_new(stderr);
    import_request request = {.paths = (const char *const *)line->operands, .bar = bar};
    if (!import_files(folder, &request, error))
        return false;
    g_clear_pointer(&bar, progress_free);
    return sources_print(line, folder, error);
}

static int import_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule data import", "FILE...",
        "Add NVD, CVE, CSAF or KEV files, the CWE and CAPEC catalogues, tables of them or a bundle "
        "to the\nvulnerability data. Folders, archives and compressed files are read too.",
        "ferrule data import cwec_latest.xml.zip capec_latest.xml nvd/ "
        "known_exploited_vulnerabilities.csv",
        NULL};
    return command_run(&syntax, argc, argv, import, NULL);
}

static bool export(command_line *line, G_GNUC_UNUSED void *context, ferrule_error *error)
{
    g_autofree char *folder = store_folder(line->directory);
    g_autofree char *shown = command_printable(line->operands[0]);
    if (!import_write_bundle(folder, line->operands[0], error))
        return false;
    command_report(line, json_pack("{ss}", "bundle", shown),
                   "Wrote %s. On the other site, run: ferrule data import %s", shown, shown);
    return true;
}

static int export_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule data export", "BUNDLE",
        "Write all the vulnerability data as one file, to carry to a site with no internet.",
        "ferrule data export vulnerabilities.bundle", NULL};
    return command_run(&syntax, argc, argv, export, NULL);
}

static bool status(command_line *line, G_GNUC_UNUSED void *context, ferrule_error *error)
{
    g_autofree char *folder = store_folder(line->directory);
    return sources_print(line, folder, error);
}

static int status_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule data status", NULL,
                                   "Show what vulnerability data is here, and how old it is.",
                                   "ferrule data status", NULL};
    return command_run(&syntax, argc, argv, status, NULL);
}

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"sync", "Fetch what is new from the publishers", sync_command},
        {"import", "Add files, or a bundle, to the data", import_command},
        {"export", "Write the data as a bundle", export_command},
        {"status", "Show what is here, and its age", status_command},
        {NULL, NULL, NULL},
    };
    return command_dispatch("ferrule data", commands, argc, argv);
}
