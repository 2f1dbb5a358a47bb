#include "services/keyd/cli/orders.h"

#include "common/runtime/times.h"

const char *const orders_methods[] = {"static", "update", "slotted", NULL};
const char *const orders_auths[] = {"signed", "group", NULL};
const char *const orders_kinds[] = {"key-pair", "shared-secret", "token", "certificate", NULL};

void orders_add_named(pb_admin_command *order, Ferrule__V1__Change__KindCase kind, const char *name)
{
    admin_add_change(order, kind)->revoke_member =
        g_utf8_make_valid(name, -1); /* a union of them all */
}

pb_set_rights *orders_add_rights(pb_admin_command *order, const char *member, const char *group)
{
    pb_set_rights *rights = admin_add_change(order, CHANGE(SET_RIGHTS))->set_rights =
        pb_set_rights_new();
    message_set_text(&rights->member, member);
    message_set_text(&rights->group, group);
    return rights;
}

void orders_print_effects(const command_line *line, const pb_admin_result *result)
{
    for (size_t i = 0; i < result->n_effects; i++) {
        const pb_audit_record *effect = result->effects[i];
        command_report(line,
                       json_pack("{ss ss ss}", "action", effect->action, "object", effect->object,
                                 "detail", effect->detail),
                       "%s%s%s%s%s", effect->action, *effect->object ? " " : "", effect->object,
                       *effect->detail ? ": " : "", effect->detail);
    }
    if (result->effect_count > result->n_effects)
        fprintf(stderr, "and %zu more\n", result->effect_count - result->n_effects);
    if (result->effect_count == 0)
        fprintf(stderr, "%s\n", *result->message ? result->message : "nothing needed changing");
}

bool orders_give(admin_session *session, const command_line *line, pb_admin_command *order,
                 ferrule_error *error)
{
    g_autoptr(pb_admin_result) result = admin_send(session, order, NULL, error);
    if (result)
        orders_print_effects(line, result);
    return result != NULL;
}

pb_admin_result *orders_read_overview(admin_session *session, ferrule_error *error)
{
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    order->list_groups = order->show_deployment = true;
    return admin_send(session, order, NULL, error);
}

const pb_group_report *orders_find_group(const pb_admin_result *overview, const char *name)
{
    for (size_t i = 0; i < overview->n_groups; i++)
        if (strcmp(overview->groups[i]->settings->name, name) == 0)
            return overview->groups[i];
    return NULL;
}

GPtrArray *orders_read_members(admin_session *session, ferrule_error *error)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(message_free);
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    order->list_members = true;
    for (bool more = true; more;) {
        g_autoptr(pb_admin_result) page = admin_send(session, order, NULL, error);
        if (!page)
            return NULL;
        for (size_t i = 0; i < page->n_members; i++) {
            order->after_member = page->members[i]->number;
            g_ptr_array_add(members, g_steal_pointer(&page->members[i]));
        }
        more = page->more_members;
    }
    return g_steal_pointer(&members);
}

void orders_print_exposure(const command_line *line, const pb_group_report *group)
{
    if (line->json) {
        command_print_json(message_to_json(group));
        return;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < group->n_behind_names; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", group->behind_names[i]);
    if (group->behind == 0) {
        command_say("%s: generation %u; no member is still on an older key", group->settings->name,
                    group->generation);
        return;
    }
    command_say("%s: generation %u; %u of %u members %s not moved to it: %s%s",
                group->settings->name, group->generation, group->behind, group->members,
                group->behind == 1 ? "has" : "have", names->str,
                group->behind > group->n_behind_names ? ", ..." : "");
    command_say("  One that is stopped moves when it starts. One that is running and cut off from "
                "keyd goes on");
    command_say("  sealing under the old key, which former members can read; receivers refuse that "
                "after %s.",
                times_format_short(group->overlap_ends_ms).text);
}

bool orders_parse_length(const char *option, const char *text, uint32_t *seconds,
                         ferrule_error *error)
{
    return !text || times_parse_length(option, text, seconds, error);
}

bool orders_parse_duration(const char *option, const char *text, uint32_t *seconds,
                           ferrule_error *error)
{
    return !text ||
           times_parse_duration(option, strcmp(text, "never") == 0 ? "0" : text, seconds, error);
}

bool orders_parse_choice(const char *option, const char *text, const char *const *choices,
                         uint32_t *value, ferrule_error *error)
{
    return !text || config_read_choice(choices, option, text, value, error);
}

static bool give_simple(admin_session *session, command_line *line, void *context,
                        ferrule_error *error)
{
    Ferrule__V1__Change__KindCase kind = *(Ferrule__V1__Change__KindCase *)context;
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    if (line->operands)
        orders_add_named(order, kind, line->operands[0]);
    else
        admin_add_change(order, kind)->confirm_roster = true; /* likewise a union */
    return orders_give(session, line, order, error);
}

int orders_run_simple(const command_syntax *syntax, Ferrule__V1__Change__KindCase kind, int argc,
                      char **argv)
{
    return admin_run(syntax, argc, argv, give_simple, &kind);
}
