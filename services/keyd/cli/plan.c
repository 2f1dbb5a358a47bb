#include "services/keyd/cli/plan.h"

#include <unistd.h>

#include "common/sdk/member/file.h"

plan *plan_new(admin_session *session, const plan_options *options, ferrule_error *error)
{
    GPtrArray *reports = orders_read_members(session, error);
    if (!reports)
        return NULL;
    plan *work = g_new(plan, 1);
    *work = (plan){
        .session = session,
        .options = options,
        .reports = reports,
        .existing = g_hash_table_new(g_str_hash, g_str_equal),
        .revoked = g_hash_table_new(g_str_hash, g_str_equal),
        .named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .order = pb_admin_command_new(),
        .origins = g_ptr_array_new_with_free_func(g_free),
        .enrolments = g_ptr_array_new_with_free_func(enrolment_free),
    };
    for (guint i = 0; i < reports->len; i++) {
        pb_member_report *member = reports->pdata[i];
        g_hash_table_insert(member->revoked_ms ? work->revoked : work->existing, member->name,
                            member);
    }
    return work;
}

void plan_free(plan *work)
{
    g_ptr_array_unref(work->enrolments);
    g_ptr_array_unref(work->origins);
    message_free(work->order);
    g_hash_table_unref(work->named);
    g_hash_table_unref(work->revoked);
    g_hash_table_unref(work->existing);
    g_ptr_array_unref(work->reports);
    g_free(work);
}

void plan_attribute(plan *work, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *origin = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    while (work->origins->len < work->order->n_changes)
        g_ptr_array_add(work->origins, g_strdup(origin));
}

bool plan_want_member(plan *work, const char *name, uint32_t kind, ferrule_error *error)
{
    void *earlier;
    if (g_hash_table_lookup_extended(work->named, name, NULL, &earlier))
        return !kind || kind == GPOINTER_TO_UINT(earlier) ||
               error_set(error, FERRULE_INVALID, "%s was given another kind before", name);
    if (!identity_name_is_valid(name))
        return error_set(error, FERRULE_INVALID, "\"%.80s\" cannot name a member; write %s", name,
                         config_check_name(name));
    kind = kind ? kind : MEMBER_KIND(TOKEN);
    g_hash_table_insert(work->named, g_strdup(name), GUINT_TO_POINTER(kind));
    if (g_hash_table_contains(work->existing, name))
        return true;
    if (g_hash_table_contains(work->revoked, name)) /* an old file must not undo a revocation */
        return error_set(
            error, FERRULE_INVALID,
            "%s was revoked; take it out of the file, or enrol it anew with: ferrule member add %s",
            name, name);

    const plan_options *options = work->options;
    if (!options->out && !options->dry_run)
        return error_set(error, FERRULE_INVALID,
                         "%s is new; name a folder for its identity with --out", name);
    enrolment *member = enrolment_prepare(
        work->session, &(enrolment_wish){.name = name, .kind = kind}, work->order, error);
    if (!member)
        return false;
    g_ptr_array_add(work->enrolments, member);
    member->path = options->out ? g_strconcat(options->out, "/", name, ".identity", NULL) : NULL;
    return !member->path || access(member->path, F_OK) != 0 ||
           enrolment_check_new_path(member->path, error);
}

static pb_admin_result *send_plan(plan *work, bool dry_run, ferrule_error *error)
{
    uint32_t failed = 0;
    work->order->dry_run = dry_run;
    pb_admin_result *result = admin_send(work->session, work->order, &failed, error);
    if (!result && failed && failed <= work->origins->len)
        error_format(error, error->status, "%s: %s. Nothing was changed",
                     (char *)work->origins->pdata[failed - 1], error->message);
    return result;
}

static bool is_confirmed(const plan_options *options)
{
    char answer[8];
    if (options->yes || !isatty(STDIN_FILENO))
        return true;
    fputs("Make these changes? [y/N] ", stderr);
    return fgets(answer, sizeof answer, stdin) && g_ascii_tolower(answer[0]) == 'y';
}

bool plan_carry_out(plan *work, const command_line *line, ferrule_error *error)
{
    const plan_options *options = work->options;
    g_autoptr(pb_admin_result) difference = send_plan(work, true, error);
    if (!difference)
        return false;
    orders_print_effects(line, difference);
    fflush(stdout);
    if (difference->effect_count == 0)
        return true;
    if (options->dry_run || !is_confirmed(options)) {
        fputs("nothing was changed\n", stderr);
        return true;
    }
    if (work->enrolments->len && !file_make_directory(options->out, error))
        return false;
    g_autoptr(pb_admin_result) result = send_plan(work, false, error);
    if (!result || !enrolment_deliver(work->session, (enrolment **)work->enrolments->pdata,
                                      work->enrolments->len, result, error))
        return false;
    fprintf(stderr, "done; %u new identities%s%s\n", work->enrolments->len,
            work->enrolments->len ? " are in " : "", work->enrolments->len ? options->out : "");
    return true;
}
