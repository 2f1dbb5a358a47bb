#include "common/sdk/member/clock.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/plan.h"

typedef struct {
    char *name;
    char **topics;
    uint32_t method, auth, max_age, slot, lease, overlap, retention, rotate_every;
    bool monitor;
} group_entry;

typedef struct {
    char *name;
    uint32_t kind;
    char **publish, **subscribe;
    int64_t until;
} member_entry;

typedef struct {
    uint32_t version;
    GPtrArray *groups, *members;
} plant;

static const config_field group_fields[] = {
    CONFIG_FIELD(group_entry, name, CONFIG_TEXT, .required = true, .check = config_check_name),
    CONFIG_FIELD(group_entry, topics, CONFIG_TEXTS, .required = true, .check = config_check_filter),
    CONFIG_FIELD(group_entry, method, CONFIG_CHOICE, .choices = orders_methods),
    CONFIG_FIELD(group_entry, auth, CONFIG_CHOICE, .choices = orders_auths),
    CONFIG_FIELD(group_entry, max_age, CONFIG_DURATION, ),
    CONFIG_FIELD(group_entry, monitor, CONFIG_FLAG, ),
    CONFIG_FIELD(group_entry, slot, CONFIG_LENGTH, ),
    CONFIG_FIELD(group_entry, lease, CONFIG_LENGTH, ),
    CONFIG_FIELD(group_entry, overlap, CONFIG_LENGTH, ),
    CONFIG_FIELD(group_entry, retention, CONFIG_LENGTH, ),
    CONFIG_FIELD(group_entry, rotate_every, CONFIG_DURATION, ),
    {0},
};

static const config_field member_fields[] = {
    CONFIG_FIELD(member_entry, name, CONFIG_TEXT, .required = true, .check = config_check_name),
    CONFIG_FIELD(member_entry, kind, CONFIG_CHOICE, .choices = orders_kinds),
    CONFIG_FIELD(member_entry, publish, CONFIG_TEXTS, .check = config_check_name),
    CONFIG_FIELD(member_entry, subscribe, CONFIG_TEXTS, .check = config_check_name),
    CONFIG_FIELD(member_entry, until, CONFIG_TIME, ),
    {0},
};

static const config_field plant_fields[] = {
    CONFIG_FIELD(plant, version, CONFIG_NUMBER, .fallback = "1", .least = 1, .most = 1),
    CONFIG_FIELD(plant, groups, CONFIG_LIST, .fields = group_fields, .size = sizeof(group_entry)),
    CONFIG_FIELD(plant, members, CONFIG_LIST, .fields = member_fields,
                 .size = sizeof(member_entry)),
    {0},
};

typedef struct {
    plan_options common;
    gboolean prune;
} apply_options;

static void want_group(plan *work, const group_entry *entry)
{
    pb_group_settings settings = pb_group_settings_empty();
    settings.name = entry->name;
    settings.topics = entry->topics;
    settings.n_topics = g_strv_length(entry->topics);
    settings.method = entry->method;
    settings.auth = entry->auth;
    settings.max_age_seconds = entry->max_age;
    settings.monitor = entry->monitor;
    settings.slot_seconds = entry->slot;
    settings.lease_seconds = entry->lease;
    settings.overlap_seconds = entry->overlap;
    settings.retention_seconds = entry->retention;
    settings.rotate_seconds = entry->rotate_every;
    admin_add_change(work->order, CHANGE(SET_GROUP))->set_group = message_copy(&settings);
}

static bool lists(char **names, const char *name)
{
    return g_strv_contains((const char *const *)names, name);
}

/* Once its time has passed, an entry stands for no rights, so that the file can still be applied.
 */
static void want_rights(plan *work, const member_entry *entry, const char *group)
{
    bool current = !entry->until || entry->until > clock_wall_ms();
    pb_set_rights *rights = orders_add_rights(work->order, entry->name, group);
    rights->publish = current && lists(entry->publish, group);
    rights->subscribe = current && lists(entry->subscribe, group);
    rights->until_ms = entry->until;
    rights->exactly = true;
}

static bool want_member(plan *work, const member_entry *entry, GHashTable *removed_groups,
                        ferrule_error *error)
{
    if (g_hash_table_contains(work->named, entry->name))
        return error_set(error, FERRULE_INVALID, "it is listed twice; join the two");
    if (!plan_want_member(work, entry->name, entry->kind, error))
        return false;
    for (char **group = entry->publish; *group; group++)
        want_rights(work, entry, *group);
    for (char **group = entry->subscribe; *group; group++)
        if (!lists(entry->publish, *group))
            want_rights(work, entry, *group);
    const pb_member_report *existing = g_hash_table_lookup(work->existing, entry->name);
    for (size_t i = 0; existing && !existing->monitor && i < existing->n_rights; i++) {
        const char *group = existing->rights[i]->group;
        if (!lists(entry->publish, group) && !lists(entry->subscribe, group) &&
            !g_hash_table_contains(removed_groups, group))
            want_rights(work, entry, group);
    }
    return true;
}

/* Groups go first, so that their topics are free for others. */
static bool plan_groups(plan *work, const plant *wanted, const pb_admin_result *overview,
                        GHashTable *removed, ferrule_error *error)
{
    const char *path = work->options->file;
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < wanted->groups->len; i++)
        if (!g_hash_table_add(named, ((group_entry *)wanted->groups->pdata[i])->name))
            return error_set(error, FERRULE_INVALID,
                             "%s: groups[%u] has the name of an earlier one", path, i);
    for (size_t i = 0; overview && i < overview->n_groups; i++) {
        char *name = overview->groups[i]->settings->name;
        if (!g_hash_table_contains(named, name) && g_hash_table_add(removed, name))
            orders_add_named(work->order, CHANGE(REMOVE_GROUP), name);
    }
    plan_attribute(work, "--prune");
    for (guint i = 0; i < wanted->groups->len; i++) {
        want_group(work, wanted->groups->pdata[i]);
        plan_attribute(work, "%s: groups[%u]", path, i);
    }
    return true;
}

static bool plan_plant(plan *work, const plant *wanted, bool prune, ferrule_error *error)
{
    const char *path = work->options->file;
    g_autoptr(pb_admin_result) overview = prune ? orders_read_overview(work->session, error) : NULL;
    g_autoptr(GHashTable) removed = g_hash_table_new(g_str_hash, g_str_equal);
    if ((prune && !overview) || !plan_groups(work, wanted, overview, removed, error))
        return false;
    for (guint i = 0; i < wanted->members->len; i++) {
        const member_entry *entry = wanted->members->pdata[i];
        if (!want_member(work, entry, removed, error))
            return error_set(error, error->status, "%s: members[%u] (%s): %s. Nothing was changed",
                             path, i, entry->name, error->message);
        plan_attribute(work, "%s: members[%u] (%s)", path, i, entry->name);
    }
    for (guint i = 0; prune && i < work->reports->len; i++) {
        const pb_member_report *member = work->reports->pdata[i];
        if (!member->revoked_ms && !member->monitor &&
            !g_hash_table_contains(work->named, member->name))
            orders_add_named(work->order, CHANGE(REVOKE_MEMBER), member->name);
    }
    plan_attribute(work, "--prune");
    return true;
}

static bool apply(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    const apply_options *given = context;
    if (!given->common.file)
        return error_set(error, FERRULE_INVALID, "name the plant's file, with -f FILE");
    plant wanted = {0};
    bool read =
        config_load((config_source){given->common.file, NULL, plant_fields}, &wanted, error) &&
        (wanted.groups->len || wanted.members->len ||
         error_set(error, FERRULE_INVALID, "%s names no groups and no members",
                   given->common.file));
    g_autoptr(plan) work = read ? plan_new(session, &given->common, error) : NULL;
    bool done =
        work && plan_plant(work, &wanted, given->prune, error) && plan_carry_out(work, line, error);
    config_clear(plant_fields, &wanted);
    return done;
}

int apply_command(int argc, char **argv)
{
    apply_options given = {0};
    const GOptionEntry options[] = {
        {"file", 'f', 0, G_OPTION_ARG_FILENAME, &given.common.file,
         "The plant's groups and members, in YAML", "FILE"},
        PLAN_OPTIONS(given.common),
        {"prune", 0, 0, G_OPTION_ARG_NONE, &given.prune,
         "Also remove the groups, and revoke the members, that it does not name", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule apply", NULL,
        "Makes the groups and members match a file, showing the difference first.",
        "ferrule apply -f plant.yaml --out identities", options};
    return admin_run(&syntax, argc, argv, apply, &given);
}
