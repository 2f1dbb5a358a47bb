#include "services/keyd/cli/plan.h"

#include <unistd.h>

#include "common/sdk/member/file.h"
#include "services/keyd/commands.h"

static void note_spelling(plan *work, const char *name)
{
    g_hash_table_insert(work->spellings, g_ascii_strdown(name, -1), g_strdup(name));
}

plan *plan_new(admin_session *session, const plan_options *options, ferrule_error *error)
{
    g_autofree char *pending_path =
        options->out ? g_build_filename(options->out, "identities.pending", NULL) : NULL;
    g_autoptr(intake) newcomers = intake_new(session, pending_path, error);
    GPtrArray *reports = newcomers ? orders_read_members(session, error) : NULL;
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
        .spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .order = newcomers->order,
        .origins = g_ptr_array_new_with_free_func(g_free),
    };
    work->newcomers = g_steal_pointer(&newcomers);
    for (guint i = 0; i < reports->len; i++) {
        pb_member_report *member = reports->pdata[i];
        g_hash_table_insert(member->revoked_ms ? work->revoked : work->existing, member->name,
                            member);
        note_spelling(work, member->name);
    }
    return work;
}

void plan_free(plan *work)
{
    g_ptr_array_unref(work->origins);
    intake_free(work->newcomers);
    g_hash_table_unref(work->spellings);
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

/* An old file must not undo a revocation, nor a slip of the shift key make a second member. */
static bool check_new_name(plan *work, const char *name, ferrule_error *error)
{
    g_autofree char *folded = g_ascii_strdown(name, -1);
    const char *known = g_hash_table_lookup(work->spellings, folded);
    if (g_hash_table_contains(work->revoked, name))
        return error_set(
            error, FERRULE_INVALID,
            "%s was revoked; take it out of the file, or enrol it anew with: ferrule member add %s",
            name, name);
    if (known)
        return error_set(error, FERRULE_INVALID,
                         "%s differs from %s only in letter case; spell them alike, or rename one",
                         name, known);
    note_spelling(work, name);
    return true;
}

static bool enrol(plan *work, const char *name, uint32_t kind, ferrule_error *error)
{
    const plan_options *options = work->options;
    g_autofree char *path =
        options->out ? g_strconcat(options->out, "/", name, ".identity", NULL) : NULL;
    bool may_replace = intake_is_pending(work->newcomers, name);
    if (!intake_add(work->newcomers, &(enrolment_wish){.name = name, .kind = kind, .path = path},
                    error))
        return false;
    if (!path)
        return options->dry_run ||
               error_set(error, FERRULE_INVALID,
                         "%s is new; name a folder for its identity with --out", name);
    return may_replace || access(path, F_OK) != 0 || enrolment_check_new_path(path, error);
}

bool plan_want_member(plan *work, const char *name, uint32_t kind, ferrule_error *error)
{
    if (work->order->n_changes > COMMAND_MAX_CHANGES)
        return error_set(error, FERRULE_INVALID,
                         "a command holds %d changes at most; split the file", COMMAND_MAX_CHANGES);
    void *earlier;
    if (g_hash_table_lookup_extended(work->named, name, NULL, &earlier))
        return !kind || kind == GPOINTER_TO_UINT(earlier) ||
               error_set(error, FERRULE_INVALID, "%s was given another kind before", name);
    kind = kind ? kind : MEMBER_KIND(TOKEN);
    g_hash_table_insert(work->named, g_strdup(name), GUINT_TO_POINTER(kind));
    const pb_member_report *existing = g_hash_table_lookup(work->existing, name);
    if (!existing)
        return check_new_name(work, name, error) && enrol(work, name, kind, error);
    bool lacks_its_file = intake_is_pending(work->newcomers, name) && !existing->has_joined &&
                          (uint32_t)existing->kind == kind;
    return !lacks_its_file || enrol(work, name, kind, error);
}

/* Says where the change that keyd refused came from, if it named one. Always false. */
static bool blame(const plan *work, uint32_t failed, ferrule_error *error)
{
    if (failed && failed <= work->origins->len)
        error_format(error, error->status, "%s: %s. Nothing was changed",
                     (char *)work->origins->pdata[failed - 1], error->message);
    return false;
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
    guint count = work->newcomers->members->len;
    uint32_t failed = 0;
    work->order->dry_run = true;
    g_autoptr(pb_admin_result) difference =
        intake_seal(work->newcomers, error) ? admin_send(work->session, work->order, &failed, error)
                                            : NULL;
    if (!difference)
        return blame(work, failed, error);
    orders_print_effects(line, difference);
    fflush(stdout);
    if (difference->effect_count == 0 && count == 0)
        return true;
    if (options->dry_run || !is_confirmed(options)) {
        fputs("nothing was changed\n", stderr);
        return true;
    }
    if (count && !file_make_directory(options->out, error))
        return false;
    if (!intake_finish(work->newcomers, &failed, error))
        return blame(work, failed, error);
    g_autofree char *folder = command_printable(count ? options->out : "");
    fprintf(stderr, "done; %u new identities%s%s\n", count, count ? " are in " : "", folder);
    return true;
}
