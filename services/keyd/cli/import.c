#include "common/io/cell.h"
#include "common/io/table.h"
#include "common/runtime/times.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/plan.h"

enum { NAME, GROUP, PUBLISH, SUBSCRIBE, KIND, UNTIL, COLUMNS };

static const char *const column_names[] = {"name", "group", "publish", "subscribe",
                                           "kind", "until", NULL};

/* A column that is not understood may be a misspelt "until", so it is not passed over. */
static bool find_columns(const table *input, int columns[COLUMNS], ferrule_error *error)
{
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = table_find(input, column_names[i]);
    if (columns[NAME] < 0)
        return error_set(
            error, FERRULE_INVALID,
            "no column is headed \"name\"; start the file with: name,group,publish,subscribe");
    for (size_t i = 0; i < table_width(input); i++) {
        g_autofree char *heading = g_ascii_strdown(table_name(input, i), -1);
        if (!g_regex_match_simple("^(column[0-9]|note|remark|comment|description)", heading, 0,
                                  0) &&
            !config_read_choice(column_names, "a column's heading", heading, &(uint32_t){0}, error))
            return false;
    }
    return true;
}

static bool read_right(const char *column, const char *text, protobuf_c_boolean *right,
                       ferrule_error *error)
{
    static const char *const words[] = {"yes", "no", "true", "false", "1",
                                        "0",   "y",  "n",    "x",     NULL};
    uint32_t place = 0;
    bool read = !*text || config_read_choice(words, column, text, &place, error);
    *right = place % 2 == 1;
    return read;
}

static bool check_no_stray_date(const table *input, ferrule_error *error)
{
    for (size_t i = 0; i < table_width(input); i++)
        if (g_str_has_prefix(table_name(input, i), "column") &&
            strpbrk(table_text(input, i), "-/.") &&
            (cell_date(table_text(input, i), true, &(int64_t){0}) ||
             cell_date(table_text(input, i), false, &(int64_t){0})))
            return error_set(error, FERRULE_INVALID,
                             "column %zu has a date and no heading; head it \"until\" or \"note\"",
                             i + 1);
    return true;
}

/* A membership has one end, whatever its rights. `ends` has those of the rows so far. */
static bool check_one_end(GHashTable *ends, const pb_set_rights *wanted, ferrule_error *error)
{
    char *pair = g_strconcat(wanted->member, " ", wanted->group, NULL);
    const int64_t *earlier = g_hash_table_lookup(ends, pair);
    bool agrees = !earlier || *earlier == wanted->until_ms;
    g_hash_table_insert(ends, pair, g_memdup2(&wanted->until_ms, sizeof wanted->until_ms));
    return agrees ||
           error_set(error, FERRULE_INVALID,
                     "an earlier row gives %s another \"until\" in %.64s; make them alike",
                     wanted->member, wanted->group);
}

static bool read_row(plan *work, const table *input, const int columns[COLUMNS], GHashTable *ends,
                     ferrule_error *error)
{
    const char *cells[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        cells[i] = columns[i] < 0 ? "" : table_text(input, (size_t)columns[i]);
    uint32_t kind = 0;
    if ((*cells[KIND] && !config_read_choice(orders_kinds, "kind", cells[KIND], &kind, error)) ||
        !plan_want_member(work, cells[NAME], kind, error))
        return false;
    pb_set_rights wanted = pb_set_rights_empty();
    if (!read_right("publish", cells[PUBLISH], &wanted.publish, error) ||
        !read_right("subscribe", cells[SUBSCRIBE], &wanted.subscribe, error) ||
        (*cells[UNTIL] && !times_parse("until", cells[UNTIL], &wanted.until_ms, error)))
        return false;
    if ((*cells[GROUP] != '\0') != (wanted.publish || wanted.subscribe))
        return error_set(error, FERRULE_INVALID,
                         "a group needs a yes under publish or subscribe, and those need a group");
    if (!*cells[GROUP])
        return !wanted.until_ms ||
               error_set(error, FERRULE_INVALID, "\"until\" ends a membership, and needs a group");
    wanted.member = (char *)cells[NAME];
    wanted.group = (char *)cells[GROUP];
    admin_add_change(work->order, CHANGE(SET_RIGHTS))->set_rights = message_copy(&wanted);
    return check_one_end(ends, &wanted, error);
}

static bool import(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    const char *path = line->operands[0];
    g_autoptr(table) input = table_open(path, error);
    g_autoptr(plan) work = input ? plan_new(session, context, error) : NULL;
    int columns[COLUMNS];
    if (!work)
        return false;
    if (!find_columns(input, columns, error))
        return error_set(error, error->status, "%s: %s", path, error->message);
    g_autoptr(GHashTable) ends = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    table_step step;
    while ((step = table_next(input, error)) == TABLE_ROW) {
        if (!check_no_stray_date(input, error) || !read_row(work, input, columns, ends, error))
            return error_set(error, error->status, "%s line %zu: %s. Nothing was changed", path,
                             table_line(input), error->message);
        plan_attribute(work, "%s line %zu", path, table_line(input));
    }
    return step == TABLE_END && plan_carry_out(work, line, error);
}

int import_command(int argc, char **argv)
{
    plan_options given = {0};
    const GOptionEntry options[] = {PLAN_OPTIONS(given), G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {
        "ferrule member import", "FILE",
        "Enrols members and adds rights from a CSV file: all of them, or none.\n"
        "Its columns are name, and any of group, publish, subscribe, until, kind and note.",
        "ferrule member import sensors.csv --out identities --dry-run", options};
    return admin_run(&syntax, argc, argv, import, &given);
}
