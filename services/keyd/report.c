#include "common/sdk/member/certificate.h"
#include "services/keyd/commands.h"

enum { MAX_NAMES_BEHIND = 100, PAGE_BYTES = 512 * 1024 };

static pb_member_report *report_member(const roster *state, const pb_member *member)
{
    pb_member_report *report = pb_member_report_new();
    message_set_text(&report->name, member->name);
    report->number = member->number;
    report->kind = member->kind;
    report->keyed_ms = member->keyed_ms;
    report->expires_ms = member->expires_ms;
    report->revoked_ms = member->revoked_ms;
    report->has_joined = member->has_joined;
    report->monitor = member->monitor;
    report->must_rotate = member->must_rotate;
    for (size_t i = 0; i < member->n_memberships; i++) {
        const pb_membership *membership = member->memberships[i];
        pb_rights_report *rights = pb_rights_report_new();
        message_set_text(&rights->group, roster_group(state, membership->group)->settings->name);
        rights->publish = membership->publish;
        rights->subscribe = membership->subscribe;
        rights->until_ms = membership->until_ms;
        MESSAGE_APPEND(report, rights, rights);
    }
    return report;
}

static void list_members(const roster *state, uint32_t after, pb_admin_result *result)
{
    GTreeNode *node = g_tree_upper_bound(state->members.now, GUINT_TO_POINTER(after));
    for (size_t size = 0; node && size < PAGE_BYTES; node = g_tree_node_next(node)) {
        pb_member_report *report = report_member(state, g_tree_node_value(node));
        size += protobuf_c_message_get_packed_size(&report->base);
        MESSAGE_APPEND(result, members, report);
    }
    result->more_members = node != NULL;
}

static void count_member(pb_group_report *report, const pb_member *member,
                         const pb_membership *membership)
{
    report->members++;
    if (!membership->granted_generation || membership->granted_generation >= report->generation)
        return;
    if (report->behind++ < MAX_NAMES_BEHIND)
        MESSAGE_APPEND(report, behind_names, g_strdup(member->name));
}

static void list_groups(const roster *state, pb_admin_result *result)
{
    g_autoptr(GHashTable) reports = g_hash_table_new(NULL, NULL);
    ROSTER_EACH (node, state->groups) {
        const pb_group *group = g_tree_node_value(node);
        pb_group_report *report = pb_group_report_new();
        report->settings = message_copy(group->settings);
        report->generation = roster_generation(group)->number;
        report->rekeyed_ms = roster_generation(group)->created_ms;
        if (group->n_generations > 1)
            report->overlap_ends_ms =
                report->rekeyed_ms + group->settings->overlap_seconds * INT64_C(1000);
        MESSAGE_APPEND(result, groups, report);
        g_hash_table_insert(reports, GUINT_TO_POINTER(group->number), report);
    }
    ROSTER_EACH (node, state->members) {
        const pb_member *member = g_tree_node_value(node);
        for (size_t i = 0; i < member->n_memberships; i++)
            count_member(
                g_hash_table_lookup(reports, GUINT_TO_POINTER(member->memberships[i]->group)),
                member, member->memberships[i]);
    }
}

static pb_deployment_report *report_deployment(const roster *state)
{
    const pb_deployment *deployment = state->deployment;
    pb_deployment_report *report = pb_deployment_report_new();
    report->schedule = message_copy(deployment->schedule);
    for (size_t i = 0; i < deployment->n_administrators; i++)
        MESSAGE_APPEND(report, administrators, message_copy(deployment->administrators[i]));
    report->signing_key_ms = deployment->signing_key_ms;
    report->master_key_ms = deployment->master_key_ms;
    report->unconfirmed = deployment->unconfirmed;
    report->restored_ms = deployment->restored_ms;
    report->audit_records = deployment->audit_index;
    report->groups = (uint32_t)g_tree_nnodes(state->groups.now);
    ROSTER_EACH (node, state->members)
        report->members += !((pb_member *)g_tree_node_value(node))->revoked_ms;

    g_autoptr(certificate_list) authorities =
        certificate_parse_list(bytes_of_field(deployment->authorities));
    for (int i = 0; i < sk_X509_num(authorities); i++) {
        int64_t expiry_ms = certificate_expiry_ms(sk_X509_value(authorities, i));
        MESSAGE_APPEND(report, authorities, certificate_common_name(sk_X509_value(authorities, i)));
        report->authorities_expire_ms =
            i ? MIN(report->authorities_expire_ms, expiry_ms) : expiry_ms;
    }
    return report;
}

static void show_member(const roster *state, const char *name, pb_admin_result *result)
{
    const pb_member *member = roster_member_named(state, name);
    if (member)
        MESSAGE_APPEND(result, members, report_member(state, member));
}

void command_add_reports(const policy *rules, const pb_admin_command *order,
                         pb_admin_result *result)
{
    const roster *state = rules->state;
    for (size_t i = 0; i < order->n_changes && !order->dry_run; i++) {
        const pb_change *change = order->changes[i];
        const pb_member *added = change->kind_case == CHANGE(ADD_MEMBER)
                                     ? roster_member_named(state, change->add_member->name)
                                     : NULL;
        if (added)
            MESSAGE_APPEND(result, added_members, added->number);
    }
    show_member(state, order->show_member, result);
    if (order->list_members)
        list_members(state, order->after_member, result);
    if (order->list_groups)
        list_groups(state, result);
    if (order->show_deployment)
        result->deployment = report_deployment(state);
    if (order->seal_audit) {
        pb_audit_head head = pb_audit_head_empty();
        head.index = state->deployment->audit_index;
        head.hash = state->deployment->audit_hash;
        head.time_ms = rules->now_ms;
        result->audit_head = message_sign(&head, rules->ring->public_keys.id, &rules->ring->anchor);
    }
}
