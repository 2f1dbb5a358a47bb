#include "common/runtime/times.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/identity.h"
#include "services/keyd/policy.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    DEFAULT_LEASE_SLOTS = 24,
    MAX_LEASE_SLOTS = 1000,
    MAX_FILTER_BYTES = 1 << 20, /* of all groups, so that their list fits one answer */
    MAX_DESCRIBED_TOPICS = 800, /* bytes, so that the settings after them fit an audit record */
};

const pb_group *policy_find_group(const policy *rules, const char *name, ferrule_error *error)
{
    const pb_group *group = roster_group_named(rules->state, name);
    if (!group)
        error_format(error, FERRULE_INVALID, "there is no group %.64s; run: ferrule group list",
                     name);
    return group;
}

static void forget_old_history(pb_group *group, int64_t now_ms)
{
    const pb_group_settings *settings = group->settings;
    int64_t oldest_ms =
        now_ms - ((int64_t)settings->retention_seconds + settings->overlap_seconds) * 1000;
    while (group->n_generations > POLICY_MAX_GENERATIONS ||
           (group->n_generations > 1 && group->generations[0]->retired_ms < oldest_ms))
        MESSAGE_REMOVE(group, generations, 0);
    /* A sender revoked before then holds no key that anyone still accepts. */
    for (size_t i = group->n_revoked_senders; i-- > 0;)
        if (group->revoked_senders[i]->time_ms < oldest_ms)
            MESSAGE_REMOVE(group, revoked_senders, i);
}

static void start_generation(const policy *rules, pb_group *group, uint32_t after)
{
    uint8_t key[CRYPTO_KEY_SIZE];
    crypto_random(key, sizeof key);
    pb_generation *generation = pb_generation_new();
    generation->number = roster_take_number(rules->state, after);
    generation->created_ms = rules->now_ms;
    message_set_bytes(&generation->key, (bytes){key, sizeof key});
    crypto_wipe(key, sizeof key);
    if (group->n_generations)
        group->generations[group->n_generations - 1]->retired_ms = rules->now_ms;
    MESSAGE_APPEND(group, generations, generation);
    group->first_join_ms = group->last_join_ms = 0;
    forget_old_history(group, rules->now_ms);
}

void policy_rekey(const policy *rules, const pb_group *group, uint32_t floor, const char *cause)
{
    if (roster_was_rekeyed(rules->state, group) && roster_generation(group)->number > floor)
        return;
    start_generation(rules, roster_edit_group(rules->state, group),
                     MAX(roster_generation(group)->number, floor));
    g_autofree char *detail =
        g_strdup_printf("generation %u: %s", roster_generation(group)->number, cause);
    policy_record(rules, "group.rekey", group->settings->name, detail);
}

static void fill_defaults(pb_group_settings *settings)
{
    settings->method = settings->method ? settings->method : METHOD(STATIC);
    settings->auth = settings->auth ? settings->auth : AUTH(SIGNED);
    if (!settings->overlap_seconds)
        settings->overlap_seconds = 10 * MINUTE;
    if (!settings->retention_seconds)
        settings->retention_seconds = 30 * DAY;
    if (settings->method != METHOD(SLOTTED))
        return;
    if (!settings->slot_seconds)
        settings->slot_seconds = HOUR;
    if (!settings->lease_seconds)
        settings->lease_seconds = MIN(settings->slot_seconds, 30 * DAY) * DEFAULT_LEASE_SLOTS;
}

static bool check_topics(const policy *rules, const pb_group_settings *settings,
                         ferrule_error *error)
{
    if (settings->n_topics == 0 || settings->n_topics > POLICY_MAX_FILTERS)
        return error_set(error, FERRULE_INVALID, "group %s needs 1 to %d topic filters",
                         settings->name, POLICY_MAX_FILTERS);
    for (size_t i = 0; i < settings->n_topics; i++) {
        const char *filter = settings->topics[i];
        if (!topic_filter_is_valid(filter) || topic_is_internal(filter))
            return error_set(error, FERRULE_INVALID,
                             "\"%.100s\" cannot be a group's topics; write an MQTT filter such as "
                             "line1/#, outside " TOPIC_KEY_ROOT,
                             filter);
        ROSTER_EACH (node, rules->state->groups) {
            const pb_group_settings *other = ((pb_group *)g_tree_node_value(node))->settings;
            for (size_t o = 0; o < other->n_topics && strcmp(other->name, settings->name) != 0; o++)
                if (topic_filters_overlap(filter, other->topics[o]))
                    return error_set(
                        error, FERRULE_INVALID,
                        "%.100s overlaps %.100s of group %s; a topic can be in one group "
                        "only, so narrow one of them",
                        filter, other->topics[o], other->name);
        }
    }
    return true;
}

static size_t filter_bytes(const pb_group_settings *settings)
{
    size_t size = 0;
    for (size_t i = 0; i < settings->n_topics; i++)
        size += strlen(settings->topics[i]);
    return size;
}

static bool check_room(const policy *rules, const pb_group_settings *settings, ferrule_error *error)
{
    size_t size = filter_bytes(settings);
    ROSTER_EACH (node, rules->state->groups) {
        const pb_group_settings *other = ((pb_group *)g_tree_node_value(node))->settings;
        size += strcmp(other->name, settings->name) != 0 ? filter_bytes(other) : 0;
    }
    return size <= MAX_FILTER_BYTES ||
           error_set(error, FERRULE_INVALID,
                     "the filters of all groups would be over the limit of %d bytes; use wildcards",
                     MAX_FILTER_BYTES);
}

static bool check_settings(const policy *rules, const pb_group_settings *settings,
                           ferrule_error *error)
{
    if (!identity_name_is_valid(settings->name))
        return error_set(error, FERRULE_INVALID, "\"%.80s\" cannot name a group; write %s",
                         settings->name, config_check_name(settings->name));
    if (settings->method > METHOD(SLOTTED) || settings->auth > AUTH(GROUP))
        return error_set(error, FERRULE_INVALID,
                         "this keyd does not know that method or kind of authentication");
    if (settings->method != METHOD(SLOTTED) && (settings->slot_seconds || settings->lease_seconds))
        return error_set(error, FERRULE_INVALID,
                         "only a slotted group has a slot and a lease; choose the method slotted");
    if (settings->method == METHOD(SLOTTED) &&
        (settings->lease_seconds / settings->slot_seconds < 2 ||
         settings->lease_seconds / settings->slot_seconds > MAX_LEASE_SLOTS))
        return error_set(error, FERRULE_INVALID,
                         "a lease is 2 to %d slots long, and this group's slot is %s",
                         MAX_LEASE_SLOTS, times_format_duration(settings->slot_seconds).text);
    return check_topics(rules, settings, error) && check_room(rules, settings, error);
}

static char *describe(const pb_group_settings *settings)
{
    g_autofree char *method =
        message_enum_word(&ferrule__v1__method__descriptor, (int)settings->method);
    g_autofree char *auth = message_enum_word(&ferrule__v1__auth__descriptor, (int)settings->auth);
    GString *text = g_string_new("topics");
    for (size_t i = 0; i < settings->n_topics; i++)
        g_string_append_printf(text, " %s", settings->topics[i]);
    if (text->len > MAX_DESCRIBED_TOPICS)
        g_string_append_printf(g_string_truncate(text, MAX_DESCRIBED_TOPICS), "... (%zu filters)",
                               settings->n_topics);
    g_string_append_printf(text, ", %s, %s%s", method, auth,
                           settings->monitor ? ", monitored" : "");
    const struct {
        const char *name;
        uint32_t seconds;
    } durations[] = {
        {"max-age", settings->max_age_seconds},     {"slot", settings->slot_seconds},
        {"lease", settings->lease_seconds},         {"overlap", settings->overlap_seconds},
        {"retention", settings->retention_seconds}, {"rotate-every", settings->rotate_seconds}};
    for (size_t i = 0; i < G_N_ELEMENTS(durations); i++)
        if (durations[i].seconds)
            g_string_append_printf(text, ", %s %s", durations[i].name,
                                   times_format_duration(durations[i].seconds).text);
    return g_string_free(text, FALSE);
}

static bool add_group(const policy *rules, const pb_group_settings *settings, ferrule_error *error)
{
    if (g_tree_nnodes(rules->state->groups.now) >= POLICY_MAX_GROUPS)
        return error_set(error, FERRULE_INVALID, "there are %d groups already, which is the limit",
                         POLICY_MAX_GROUPS);
    pb_deployment *deployment = roster_edit_deployment(rules->state);
    pb_group *group = pb_group_new();
    group->number = deployment->last_group =
        roster_take_number(rules->state, deployment->last_group);
    group->settings = message_copy(settings);
    start_generation(rules, group, 0);
    roster_add_group(rules->state, group);
    g_autofree char *detail = describe(settings);
    policy_record(rules, "group.add", settings->name, detail);
    policy_update_monitors(rules, group);
    return true;
}

static bool change_group(const policy *rules, const pb_group *group,
                         const pb_group_settings *settings, ferrule_error *error)
{
    const pb_group_settings *old = group->settings;
    g_autoptr(GByteArray) before = message_pack(old), after = message_pack(settings);
    if (field_equals(field_of_bytes(bytes_of_array(before)), bytes_of_array(after)))
        return true;
    if (old->method != settings->method || old->auth != settings->auth ||
        old->slot_seconds != settings->slot_seconds)
        return error_set(error, FERRULE_INVALID,
                         "the method, authentication and slot of group %s cannot change, or frames "
                         "already sealed would not open; run: ferrule group remove %s",
                         old->name, old->name);
    pb_group *edited = roster_edit_group(rules->state, group);
    message_free(edited->settings);
    edited->settings = message_copy(settings);
    g_autofree char *detail = describe(settings);
    policy_record(rules, "group.change", settings->name, detail);
    policy_rekey(rules, group, 0, "its settings changed");
    policy_update_monitors(rules, group);
    return true;
}

bool policy_set_group(const policy *rules, const pb_group_settings *wanted, bool may_exist,
                      ferrule_error *error)
{
    pb_group_settings settings = *wanted;
    settings.base.n_unknown_fields = 0;
    fill_defaults(&settings);
    const pb_group *group = roster_group_named(rules->state, settings.name);
    if (group && !may_exist)
        return error_set(error, FERRULE_INVALID, "there is a group %s already; choose another name",
                         settings.name);
    return check_settings(rules, &settings, error) &&
           (group ? change_group(rules, group, &settings, error)
                  : add_group(rules, &settings, error));
}

bool policy_remove_group(const policy *rules, const char *name, ferrule_error *error)
{
    const pb_group *group = policy_find_group(rules, name, error);
    if (!group)
        return false;
    ROSTER_EACH (node, rules->state->members)
        policy_end_membership(rules, g_tree_node_value(node), group->number,
                              "the group was removed");
    roster_remove_group(rules->state, group);
    policy_record(rules, "group.remove", name, NULL);
    return true;
}
