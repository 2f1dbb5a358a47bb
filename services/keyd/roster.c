#include "services/keyd/roster.h"

#include "common/sdk/core/grant.h"
#include "common/sdk/member/clock.h"

static int compare_numbers(const void *one, const void *other, void *context G_GNUC_UNUSED)
{
    return (one > other) - (one < other);
}

static roster_table table_new(void)
{
    return (roster_table){g_tree_new_full(compare_numbers, NULL, NULL, message_free),
                          g_tree_new_full(compare_numbers, NULL, NULL, message_free)};
}

static void table_remember(roster_table *table, uint32_t number)
{
    void *key = GUINT_TO_POINTER(number);
    const void *record = g_tree_lookup(table->now, key);
    if (!g_tree_lookup_node(table->before, key))
        g_tree_insert(table->before, key, record ? message_copy(record) : NULL);
}

/* True if a record that the transaction added was taken out. */
static bool table_undo(roster_table *table)
{
    bool removed = false;
    for (GTreeNode *node; (node = g_tree_node_first(table->before));) {
        void *key = g_tree_node_key(node), *record = g_tree_node_value(node);
        g_tree_steal(table->before, key);
        if (record)
            g_tree_insert(table->now, key, record);
        else
            removed |= g_tree_remove(table->now, key);
    }
    return removed;
}

static roster_list list_new(void)
{
    return (roster_list){g_ptr_array_new_with_free_func(message_free), 0};
}

#define ROSTER_LISTS(state)                                                                        \
    {                                                                                              \
        &(state)->revocations, &(state)->audit, &(state)->receipts                                 \
    }

roster *roster_new(void)
{
    roster *state = g_new(roster, 1);
    *state = (roster){
        .groups = table_new(),
        .members = table_new(),
        .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .revocations = list_new(),
        .audit = list_new(),
        .receipts = list_new(),
        .to_notify = g_hash_table_new(NULL, NULL),
        .revision = 1,
    };
    return state;
}

void roster_free(roster *state)
{
    if (!state)
        return;
    GTree *trees[] = {state->groups.now, state->groups.before, state->members.now,
                      state->members.before};
    for (size_t i = 0; i < G_N_ELEMENTS(trees); i++)
        g_tree_unref(trees[i]);
    roster_list *lists[] = ROSTER_LISTS(state);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]->items);
    g_hash_table_unref(state->numbers);
    g_hash_table_unref(state->to_notify);
    message_free(state->deployment);
    message_free(state->deployment_before);
    g_free(state);
}

const pb_group *roster_group(const roster *state, uint32_t number)
{
    return g_tree_lookup(state->groups.now, GUINT_TO_POINTER(number));
}

const pb_group *roster_group_named(const roster *state, const char *name)
{
    ROSTER_EACH (node, state->groups) {
        const pb_group *group = g_tree_node_value(node);
        if (strcmp(group->settings->name, name) == 0)
            return group;
    }
    return NULL;
}

const pb_member *roster_member(const roster *state, uint32_t number)
{
    return g_tree_lookup(state->members.now, GUINT_TO_POINTER(number));
}

const pb_member *roster_member_named(const roster *state, const char *name)
{
    return g_tree_lookup(state->members.now, g_hash_table_lookup(state->numbers, name));
}

const pb_receipt *roster_receipt(const roster *state, bytes nonce)
{
    for (guint i = 0; i < state->receipts.items->len; i++) {
        const pb_receipt *receipt = state->receipts.items->pdata[i];
        if (field_equals(receipt->nonce, nonce))
            return receipt;
    }
    return NULL;
}

bool roster_was_rekeyed(const roster *state, const pb_group *group)
{
    GTreeNode *node = g_tree_lookup_node(state->groups.before, GUINT_TO_POINTER(group->number));
    const pb_group *before = node ? g_tree_node_value(node) : group;
    return !before || roster_generation(before)->number != roster_generation(group)->number;
}

int roster_find_membership(const pb_member *member, uint32_t group)
{
    for (size_t i = 0; i < member->n_memberships; i++)
        if (member->memberships[i]->group == group)
            return (int)i;
    return -1;
}

/* An unused token that runs out is only refused; a member whose certificate does is revoked. */
int64_t roster_member_expiry(const pb_member *member)
{
    bool expires =
        member->expires_ms && member->kind == MEMBER_KIND(KEY_PAIR) && !member->revoked_ms;
    int64_t expiry_ms = expires ? member->expires_ms : CLOCK_NEVER;
    for (size_t i = 0; i < member->n_memberships; i++)
        if (member->memberships[i]->until_ms)
            expiry_ms = MIN(expiry_ms, member->memberships[i]->until_ms);
    return expiry_ms;
}

static void index_member(roster *state, const pb_member *member)
{
    if (member->number > GPOINTER_TO_UINT(g_hash_table_lookup(state->numbers, member->name)))
        g_hash_table_insert(state->numbers, g_strdup(member->name),
                            GUINT_TO_POINTER(member->number));
    state->next_expiry_ms = MIN(state->next_expiry_ms, roster_member_expiry(member));
}

pb_deployment *roster_edit_deployment(roster *state)
{
    if (!state->deployment_before)
        state->deployment_before = message_copy(state->deployment);
    state->revision++;
    return state->deployment;
}

pb_group *roster_edit_group(roster *state, const pb_group *group)
{
    table_remember(&state->groups, group->number);
    state->revision++;
    pb_group *editable = (pb_group *)group;
    editable->version++;
    return editable;
}

pb_member *roster_edit_member(roster *state, const pb_member *member)
{
    table_remember(&state->members, member->number);
    return (pb_member *)member;
}

void roster_add_group(roster *state, pb_group *group)
{
    g_tree_insert(state->groups.now, GUINT_TO_POINTER(group->number),
                  roster_edit_group(state, group));
}

void roster_add_member(roster *state, pb_member *member)
{
    g_tree_insert(state->members.now, GUINT_TO_POINTER(member->number),
                  roster_edit_member(state, member));
    index_member(state, member);
}

void roster_remove_group(roster *state, const pb_group *group)
{
    g_tree_remove(state->groups.now, GUINT_TO_POINTER(roster_edit_group(state, group)->number));
}

pb_receipt *roster_add_receipt(roster *state, bytes nonce, int64_t time_ms)
{
    pb_receipt *receipt = pb_receipt_new();
    message_set_bytes(&receipt->nonce, nonce);
    receipt->time_ms = time_ms;
    g_ptr_array_add(state->receipts.items, receipt);
    return receipt;
}

uint32_t roster_take_number(roster *state, uint32_t last)
{
    pb_deployment *deployment = roster_edit_deployment(state);
    deployment->highest_number = MAX(deployment->highest_number, last + 1);
    deployment->numbers_taken++;
    return last + 1;
}

bool roster_has_changes(const roster *state)
{
    return state->deployment_before || g_tree_nnodes(state->groups.before) ||
           g_tree_nnodes(state->members.before) ||
           state->receipts.items->len > state->receipts.kept;
}

/* The records that the transaction touched, or all of them. Those that are gone go in `removed`. */
static GPtrArray *table_collect(const roster_table *table, bool all, GArray *removed)
{
    GPtrArray *records = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(all ? table->now : table->before); node;
         node = g_tree_node_next(node)) {
        void *record =
            all ? g_tree_node_value(node) : g_tree_lookup(table->now, g_tree_node_key(node));
        uint32_t number = GPOINTER_TO_UINT(g_tree_node_key(node));
        if (record)
            g_ptr_array_add(records, record);
        else
            g_array_append_val(removed, number);
    }
    return records;
}

static void *list_tail(const roster_list *list, bool all, size_t *count)
{
    guint skipped = all ? 0 : list->kept;
    *count = list->items->len - skipped;
    return *count ? list->items->pdata + skipped : NULL;
}

static secret_bytes *encode(const roster *state, bool all)
{
    g_autoptr(GArray) removed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GPtrArray) groups = table_collect(&state->groups, all, removed);
    g_autoptr(GPtrArray) members = table_collect(&state->members, all, removed);
    pb_entry entry = pb_entry_empty();
    entry.snapshot = all;
    entry.deployment = all || state->deployment_before ? state->deployment : NULL;
    entry.groups = (pb_group **)groups->pdata;
    entry.n_groups = groups->len;
    entry.members = (pb_member **)members->pdata;
    entry.n_members = members->len;
    entry.removed_groups = (uint32_t *)removed->data;
    entry.n_removed_groups = removed->len;
    entry.revocations = list_tail(&state->revocations, all, &entry.n_revocations);
    entry.audit = list_tail(&state->audit, all, &entry.n_audit);
    entry.receipts = list_tail(&state->receipts, all, &entry.n_receipts);
    return message_pack(&entry);
}

secret_bytes *roster_encode_changes(const roster *state)
{
    return encode(state, false);
}

secret_bytes *roster_encode_snapshot(const roster *state)
{
    return encode(state, true);
}

void roster_keep(roster *state)
{
    for (GTreeNode *node = g_tree_node_first(state->members.before); node;
         node = g_tree_node_next(node))
        index_member(state, g_tree_lookup(state->members.now, g_tree_node_key(node)));
    g_tree_remove_all(state->members.before);
    g_tree_remove_all(state->groups.before);
    g_clear_pointer(&state->deployment_before, message_free);
    roster_list *lists[] = ROSTER_LISTS(state);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        lists[i]->kept = lists[i]->items->len;
    g_hash_table_remove_all(state->to_notify);
}

void roster_undo(roster *state)
{
    if (!roster_has_changes(state))
        return;
    for (GTreeNode *node = g_tree_node_first(state->members.before); node;
         node = g_tree_node_next(node))
        if (g_tree_node_value(node))
            index_member(state, g_tree_node_value(node));
    table_undo(&state->groups);
    if (table_undo(&state->members)) {
        g_hash_table_remove_all(state->numbers);
        ROSTER_EACH (node, state->members)
            index_member(state, g_tree_node_value(node));
    }
    if (state->deployment_before) {
        message_free(state->deployment);
        state->deployment = g_steal_pointer(&state->deployment_before);
    }
    roster_list *lists[] = ROSTER_LISTS(state);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_set_size(lists[i]->items, (gint)lists[i]->kept);
    g_hash_table_remove_all(state->to_notify);
    state->revision++;
}

static bool group_is_whole(const pb_group *group)
{
    for (size_t i = 0; i < group->n_generations; i++)
        if (group->generations[i]->key.len != CRYPTO_KEY_SIZE)
            return false;
    return group->settings && group->n_generations > 0;
}

static bool entry_is_whole(const roster *state, const pb_entry *entry)
{
    for (size_t i = 0; i < entry->n_groups; i++)
        if (!group_is_whole(entry->groups[i]))
            return false;
    for (size_t i = 0; i < entry->n_members; i++) {
        const pb_member *member = entry->members[i];
        if (member->keys.len != sizeof(join_member_keys) ||
            (member->previous_keys.len && member->previous_keys.len != sizeof(join_member_keys)))
            return false;
    }
    const pb_deployment *deployment = entry->deployment;
    if (!deployment)
        return !entry->snapshot && state->deployment;
    return deployment->signing_seed.len == CRYPTO_SECRET_SIZE && deployment->schedule &&
           deployment->audit_hash.len == CRYPTO_DIGEST_SIZE;
}

static void list_take(roster_list *list, bool replace, void *items, size_t *count)
{
    if (replace)
        g_ptr_array_set_size(list->items, 0);
    for (size_t i = 0; i < *count; i++)
        g_ptr_array_add(list->items, ((void **)items)[i]);
    list->kept = list->items->len;
    *count = 0;
}

bool roster_apply(roster *state, pb_entry *entry)
{
    if (!entry_is_whole(state, entry))
        return false;
    if (entry->snapshot) {
        g_tree_remove_all(state->groups.now);
        g_tree_remove_all(state->members.now);
        g_hash_table_remove_all(state->numbers);
    }
    state->revision += entry->deployment || entry->n_groups || entry->n_removed_groups;
    if (entry->deployment) {
        message_free(state->deployment);
        state->deployment = g_steal_pointer(&entry->deployment);
    }
    for (; entry->n_groups; entry->n_groups--) {
        pb_group *group = entry->groups[entry->n_groups - 1];
        g_tree_insert(state->groups.now, GUINT_TO_POINTER(group->number), group);
    }
    for (size_t i = 0; i < entry->n_removed_groups; i++)
        g_tree_remove(state->groups.now, GUINT_TO_POINTER(entry->removed_groups[i]));
    for (; entry->n_members; entry->n_members--) {
        pb_member *member = entry->members[entry->n_members - 1];
        g_tree_insert(state->members.now, GUINT_TO_POINTER(member->number), member);
        index_member(state, member);
    }
    list_take(&state->revocations, entry->snapshot, entry->revocations, &entry->n_revocations);
    list_take(&state->audit, entry->snapshot, entry->audit, &entry->n_audit);
    list_take(&state->receipts, entry->snapshot, entry->receipts, &entry->n_receipts);
    return true;
}

static void list_drop_first(roster_list *list, guint count)
{
    g_ptr_array_remove_range(list->items, 0, count);
    list->kept -= count;
}

void roster_trim(roster *state, int64_t now_ms, uint64_t archived)
{
    guint old = 0;
    while (old < state->receipts.kept &&
           ((pb_receipt *)state->receipts.items->pdata[old])->time_ms <
               now_ms - 2 * ROSTER_COMMAND_WINDOW_MS)
        old++;
    list_drop_first(&state->receipts, old);
    for (old = 0; old < state->audit.kept &&
                  ((pb_audit_record *)state->audit.items->pdata[old])->index <= archived;)
        old++;
    list_drop_first(&state->audit, old);
}
