#include "common/runtime/times.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/orders.h"
#include "services/keyd/keyring.h"

static int group_key_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule rotate group", "NAME",
                                   "Gives a group a new key. Frames in flight still open.",
                                   "ferrule rotate group line1", NULL};
    return orders_run_simple(&syntax, CHANGE(ROTATE_GROUP), argc, argv);
}

static int member_key_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule rotate member", "NAME",
                                   "Has a member make itself a new key, and rewrite its identity "
                                   "file, when it next asks keyd.\n"
                                   "If its key may have been stolen, revoke it instead.",
                                   "ferrule rotate member sensor-7", NULL};
    return orders_run_simple(&syntax, CHANGE(ROTATE_MEMBER), argc, argv);
}

static int signing_key_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule rotate signing", NULL,
        "Replaces the key with which keyd signs manifests, credentials and notices.",
        "ferrule rotate signing", NULL};
    return orders_run_simple(&syntax, CHANGE(ROTATE_SIGNING_KEY), argc, argv);
}

static int master_key_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule rotate master", NULL,
                                   "Wraps the key store under a new master key.",
                                   "ferrule rotate master", NULL};
    return orders_run_simple(&syntax, CHANGE(ROTATE_MASTER_KEY), argc, argv);
}

static bool prepare(command_line *line, void *context G_GNUC_UNUSED, ferrule_error *error)
{
    g_autoptr(keyring) ring = keyring_load(line->operands[0], error);
    uint32_t number =
        ring && keyring_add_master(ring, error) ? keyring_newest_master(ring, error) : 0;
    if (number)
        command_report(
            line, json_pack("{sI}", "master_key", (json_int_t)number),
            "added master key %u; give every replica this file, then run: ferrule rotate master",
            number);
    return number != 0;
}

static int prepare_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule rotate prepare", "KEYRING",
        "Adds a master key to a keyring, for replicas that do not share one file.",
        "ferrule rotate prepare keyring.json", NULL};
    return command_run(&syntax, argc, argv, prepare, NULL);
}

typedef struct {
    char *members, *signing, *master;
} schedule_options;

static bool set_schedule(admin_session *session, command_line *line, void *context,
                         ferrule_error *error)
{
    const schedule_options *given = context;
    g_autoptr(pb_admin_result) overview = orders_read_overview(session, error);
    if (!overview)
        return false;
    pb_schedule *schedule = overview->deployment->schedule;
    if (!given->members && !given->signing && !given->master) {
        command_report(line, message_to_json(schedule), "members %s, signing %s, master %s",
                       times_format_period(schedule->member_seconds).text,
                       times_format_period(schedule->signing_seconds).text,
                       times_format_period(schedule->master_seconds).text);
        return true;
    }
    if (!orders_parse_duration("--members", given->members, &schedule->member_seconds, error) ||
        !orders_parse_duration("--signing", given->signing, &schedule->signing_seconds, error) ||
        !orders_parse_duration("--master", given->master, &schedule->master_seconds, error))
        return false;
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    admin_add_change(order, CHANGE(SET_SCHEDULE))->set_schedule = message_copy(schedule);
    return orders_give(session, line, order, error);
}

static int schedule_command(int argc, char **argv)
{
    schedule_options given = {0};
    const GOptionEntry options[] = {
        {"members", 0, 0, G_OPTION_ARG_STRING, &given.members,
         "How often each member makes a new key; or never", "DURATION"},
        {"signing", 0, 0, G_OPTION_ARG_STRING, &given.signing,
         "How often keyd's signing key is replaced", "DURATION"},
        {"master", 0, 0, G_OPTION_ARG_STRING, &given.master, "How often the master key is",
         "DURATION"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule rotate schedule", NULL,
        "Shows or sets how often keys are replaced. For groups, see: ferrule group set --help",
        "ferrule rotate schedule --members 365d --signing 90d", options};
    return admin_run(&syntax, argc, argv, set_schedule, &given);
}

int rotate_command(int argc, char **argv)
{
    static const command commands[] = {
        {"group", "A group's key", group_key_command},
        {"member", "A member's own key", member_key_command},
        {"signing", "keyd's signing key", signing_key_command},
        {"master", "The key that wraps the store", master_key_command},
        {"prepare", "Add the next master key to a keyring file", prepare_command},
        {"schedule", "Show or set how often they are replaced", schedule_command},
        {0},
    };
    return command_dispatch("ferrule rotate", commands, argc, argv);
}
