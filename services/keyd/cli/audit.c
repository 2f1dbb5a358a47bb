#include "common/io/report/grid.h"
#include "common/runtime/times.h"
#include "common/sdk/member/file.h"
#include "services/keyd/cli/audit_log.h"
#include "services/keyd/cli/commands.h"

/* What is shown may have been tampered with, so every command checks, and says so. */
static void warn_if_broken(const admin_session *session, const audit_log *log, command_line *line)
{
    ferrule_error reason;
    line->findings =
        !audit_log_verify(log, &session->credential.deployment, &(int64_t){0}, &reason);
    if (line->findings)
        fprintf(stderr, "the audit log is NOT intact: %s\n", reason.message);
}

static bool list(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    int last = *(int *)context;
    g_auto(audit_log) log = {0};
    if (!audit_log_fetch(session, &log, error))
        return false;
    g_autoptr(grid) table = grid_new("record|time|actor|action|object|result|detail");
    for (guint i = last > 0 && (guint)last < log.records->len ? log.records->len - (guint)last : 0;
         i < log.records->len; i++) {
        const pb_audit_record *record = log.records->pdata[i];
        if (line->json) {
            command_print_json(message_to_json(record));
            continue;
        }
        grid_add(table, "%" G_GUINT64_FORMAT, record->index);
        grid_add_row(table, times_format_short(record->time_ms).text, record->actor, record->action,
                     record->object, record->result, record->detail, NULL);
    }
    if (!line->json)
        grid_print(table, stdout);
    warn_if_broken(session, &log, line);
    return true;
}

static int list_command(int argc, char **argv)
{
    int last = 0;
    const GOptionEntry options[] = {
        {"last", 'n', 0, G_OPTION_ARG_INT, &last, "Only the last N records", "N"},
        G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {"ferrule audit list", NULL,
                                   "Lists who did what, and what was refused.",
                                   "ferrule audit list --last 20", options};
    return admin_run(&syntax, argc, argv, list, &last);
}

static bool export(admin_session *session, command_line *line, void *context G_GNUC_UNUSED,
                   ferrule_error *error)
{
    g_auto(audit_log) log = {0};
    if (!audit_log_fetch(session, &log, error))
        return false;
    audit_log_write(&log, stdout);
    warn_if_broken(session, &log, line);
    return true;
}

static int export_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule audit export", NULL,
        "Prints the log as JSON lines, ending with keyd's signature, to keep elsewhere.",
        "ferrule audit export > audit-2027.jsonl", NULL};
    return admin_run(&syntax, argc, argv, export, NULL);
}

static bool verify(command_line *line, void *context, ferrule_error *error)
{
    const char *path = *(char **)context;
    g_autoptr(admin_session) session =
        (path ? admin_open_offline : admin_open)(line->directory, error);
    g_auto(audit_log) log = {0};
    if (!session || (!path && !audit_log_fetch(session, &log, error)))
        return false;
    FILE *file = path ? fopen(path, "re") : NULL;
    if (path && !file)
        return file_fail(error, "read", path);
    ferrule_error reason;
    int64_t sealed_ms = 0;
    line->findings = (file && !audit_log_read(file, path, &log, &reason)) ||
                     !audit_log_verify(&log, &session->credential.deployment, &sealed_ms, &reason);
    if (file)
        fclose(file);
    g_autofree char *cause = line->findings ? g_utf8_make_valid(reason.message, -1) : NULL;
    if (cause)
        command_report(line, json_pack("{sb ss}", "intact", false, "reason", cause),
                       "the audit log is NOT intact: %s", cause);
    else
        command_report(line,
                       json_pack("{sb si sI}", "intact", true, "records", (int)log.records->len,
                                 "sealed_ms", (json_int_t)sealed_ms),
                       "the audit log is intact: %u records, to %s", log.records->len,
                       times_format_short(sealed_ms).text);
    return true;
}

static int verify_command(int argc, char **argv)
{
    char *path = NULL;
    const GOptionEntry options[] = {{"file", 'f', 0, G_OPTION_ARG_FILENAME, &path,
                                     "Check an export instead of the live log", "FILE"},
                                    G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {
        "ferrule audit verify", NULL,
        "Checks that no record was altered, removed or added. Exits with 1 if one was.",
        "ferrule audit verify --file audit-2027.jsonl", options};
    return command_run(&syntax, argc, argv, verify, &path);
}

int audit_command(int argc, char **argv)
{
    static const command commands[] = {
        {"list", "List who did what", list_command},
        {"verify", "Check the chain", verify_command},
        {"export", "Print it, signed, to keep elsewhere", export_command},
        {0},
    };
    return command_dispatch("ferrule audit", commands, argc, argv);
}
