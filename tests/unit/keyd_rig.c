#include "tests/unit/keyd_rig.h"

#include <sodium.h>

#include "tests/unit/scratch.h"

#define TOPIC "line1/oven"

static void device_free(void *data)
{
    device *process = data;
    device_stop(process);
    g_string_free(process->news, TRUE);
    g_free(process->heard);
    g_free(process);
}

char *plant_path(const plant *site, const char *name)
{
    return g_build_filename(site->folder, name, NULL);
}

policy plant_policy(const plant *site)
{
    return (policy){site->state, site->ring, .manages_keyring = true, .now_ms = site->now_ms,
                    .actor = "admin"};
}

void plant_fail(const plant *site)
{
    g_printerr("%s\n", site->error.message);
    abort();
}

plant *plant_new(void)
{
    plant *site = g_new(plant, 1);
    *site = (plant){.now_ms = INT64_C(1800000000) * SECOND,
                    .last_request = g_byte_array_new(),
                    .folder = scratch_new(),
                    .devices = g_ptr_array_new_with_free_func(device_free),
                    .parcels = g_ptr_array_new_with_free_func(g_free),
                    .reply = secret_bytes_new(GRANT_HEAD_SIZE + GRANTER_MAX_RECORDS)};
    g_autofree char *ring = plant_path(site, "keyring"), *admin = plant_path(site, "admin");
    if (!crypto_start() || !keyring_create(ring, admin, &site->error) ||
        !(site->ring = keyring_load(ring, &site->error)))
        plant_fail(site);
    policy rules = plant_policy(site);
    site->state = policy_found(&rules, &site->error);
    roster_keep(site->state);
    site->door = gate_new(site->ring, site->now_ms);
    site->issuer = granter_new(site->ring);
    return site;
}

void plant_free(plant *site)
{
    g_ptr_array_unref(site->devices);
    g_ptr_array_unref(site->parcels);
    g_queue_clear_full(&site->requests, (GDestroyNotify)g_byte_array_unref);
    g_queue_clear_full(&site->admitted, g_free);
    g_byte_array_unref(site->last_request);
    secret_bytes_free(site->reply);
    granter_free(site->issuer);
    gate_free(site->door);
    roster_free(site->state);
    keyring_free(site->ring);
    scratch_free(site->folder);
    g_free(site);
}

static int64_t device_time(const device *process)
{
    return process->site->now_ms + process->skew_ms;
}

static void deliver(const plant *site, const pb_key_delivery *delivery)
{
    for (guint d = 0; d < site->devices->len; d++) {
        device *process = site->devices->pdata[d];
        if (!process->member || process->offline ||
            (delivery->member && delivery->member != ferrule_member_number(process->member)))
            continue;
        for (size_t i = 0; i < delivery->n_messages; i++)
            ferrule_member_key_message(process->member, device_time(process),
                                       delivery->messages[i].data, delivery->messages[i].len);
    }
}

static void commit(plant *site)
{
    g_autoptr(pb_key_deliveries) notices =
        granter_notices(site->issuer, site->state, false, site->now_ms);
    roster_keep(site->state);
    for (size_t i = 0; i < notices->n_deliveries && !site->loses_notices; i++)
        deliver(site, notices->deliveries[i]);
}

/* `records_size` bytes of records are in the plant's buffer, after room for the head. */
static void reply(plant *site, const gate_pass *pass, grant_head head, size_t records_size)
{
    bytes_writer out = {.data = site->reply->data, .capacity = GRANT_HEAD_SIZE};
    gate_stamp(site->door, pass, site->now_ms, &head);
    grant_write_head(&out, &head);
    g_autoptr(pb_key_delivery) pieces =
        gate_seal_reply(pass, (bytes){out.data, out.size + records_size});
    if (!site->loses_replies)
        deliver(site, pieces);
}

static void admit(plant *site, bytes request)
{
    gate_pass pass;
    gate_verdict verdict = gate_admit(site->door, site->state, request, site->now_ms, &pass);
    if (verdict == GATE_CHALLENGED)
        reply(site, &pass, (grant_head){.status = GRANT_CHALLENGE}, 0);
    else if (verdict < GATE_MALFORMED)
        g_queue_push_tail(&site->admitted, g_memdup2(&pass, sizeof pass));
}

static void answer_admitted(plant *site)
{
    policy rules = plant_policy(site);
    for (guint left = site->admitted.length; left > 0; left--) {
        g_autofree gate_pass *pass = g_queue_pop_head(&site->admitted);
        if (granter_must_wait(&rules, pass)) {
            g_queue_push_tail(&site->admitted, g_steal_pointer(&pass));
            continue;
        }
        grant_head head;
        bytes_writer records = {.data = site->reply->data + GRANT_HEAD_SIZE,
                                .capacity = GRANTER_MAX_RECORDS};
        granter_answer(site->issuer, &rules, pass, &head, &records);
        commit(site);
        reply(site, pass, head, records.size);
    }
}

void plant_settle(plant *site)
{
    if (site->keyd_is_down)
        return;
    policy rules = plant_policy(site);
    policy_upkeep(&rules);
    commit(site);
    do {
        for (GByteArray *next; (next = g_queue_pop_head(&site->requests)); g_byte_array_unref(next))
            admit(site, bytes_of_array(next));
        answer_admitted(site);
    } while (site->requests.length);
}

void plant_wait(plant *site, int64_t duration_ms)
{
    int64_t end_ms = site->now_ms + duration_ms, step_ms = MAX(100, duration_ms / 50);
    while (site->now_ms < end_ms) {
        site->now_ms = MIN(site->now_ms + step_ms, end_ms);
        for (guint i = 0; i < site->devices->len; i++) {
            device *process = site->devices->pdata[i];
            if (process->member)
                ferrule_member_tick(process->member, device_time(process));
        }
        plant_settle(site);
    }
}

bool plant_try(plant *site, pb_change change)
{
    site->now_ms++;
    change.base = pb_change_empty().base;
    pb_admin_command order = pb_admin_command_empty();
    order.n_changes = 1;
    order.changes = (pb_change *[]){&change};
    g_autoptr(pb_admin_result) result = pb_admin_result_new();
    policy rules = plant_policy(site);
    if (!command_apply(&rules, &order, result, &site->error)) {
        roster_undo(site->state);
        return false;
    }
    commit(site);
    plant_settle(site);
    return true;
}

void plant_set_group(plant *site, pb_group_settings settings)
{
    char *everything[] = {"line1/#"};
    settings.base = pb_group_settings_empty().base;
    settings.name = settings.name ? settings.name : "line1";
    settings.topics = settings.topics ? settings.topics : everything;
    settings.n_topics = 1;
    PLANT_DO(site, SET_GROUP, .set_group = &settings);
}

uint32_t plant_generation(const plant *site)
{
    return roster_generation(roster_group_named(site->state, "line1"))->number;
}

void plant_allow(plant *site, const char *name, int rights, int64_t until_ms)
{
    pb_set_rights wanted = {.member = (char *)name,
                            .group = "line1",
                            .publish = (rights & PUBLISH) != 0,
                            .subscribe = (rights & SUBSCRIBE) != 0,
                            .exactly = true,
                            .until_ms = until_ms};
    PLANT_DO(site, SET_RIGHTS, .set_rights = &wanted);
}

void plant_enrol(plant *site, const char *name, Ferrule__V1__MemberKind kind, int rights)
{
    const deployment_keys *deployment = &site->ring->public_keys;
    identity who = {.kind = (identity_kind)(kind - MEMBER_KIND(KEY_PAIR))};
    g_strlcpy(who.name, name, sizeof who.name);
    memcpy(who.deployment, deployment->id, sizeof who.deployment);
    memcpy(who.keyd, deployment->agreement, sizeof who.keyd);
    crypto_random(who.secret, sizeof who.secret);

    join_member_keys keys;
    uint8_t box[sizeof keys + crypto_box_SEALBYTES];
    g_assert_true(identity_public_keys(who.kind, who.secret, &keys));
    g_assert_true(crypto_box_seal(box, (uint8_t *)&keys, sizeof keys, who.keyd) == 0);
    pb_add_member wanted = {.name = who.name, .kind = kind, .sealed_keys = {sizeof box, box}};
    PLANT_DO(site, ADD_MEMBER, .add_member = &wanted);
    if (rights)
        plant_allow(site, name, rights, 0);

    who.number = roster_member_named(site->state, name)->number;
    g_autofree char *path = plant_path(site, name), *pem = g_strconcat(path, ".pem", NULL);
    if (who.kind == IDENTITY_CERTIFICATE)
        who.certificate_file = who.key_file = pem;
    g_autoptr(json_t) document = identity_to_json(&who);
    g_assert_true(json_dump_file(document, path, 0) == 0);
}

static void on_message(void *context, const ferrule_message *message)
{
    device *process = context;
    process->last = *message;
    g_string_append_printf(process->news, " %s", (const char *)message->payload);
}

static void on_refusal(void *context, const char *topic G_GNUC_UNUSED, ferrule_reason reason)
{
    g_string_append_printf(((device *)context)->news, " !%s", ferrule_reason_name(reason));
}

static void send_key_request(void *transport, const uint8_t *request, size_t size)
{
    const device *process = transport;
    plant *site = process->site;
    buffer_append(g_byte_array_set_size(site->last_request, 0), (bytes){request, size});
    if (!site->keyd_is_down && !process->offline)
        g_queue_push_tail(&site->requests, buffer_copy((bytes){request, size}));
}

void device_stop(device *process)
{
    g_clear_pointer(&process->member, ferrule_member_free);
}

void device_restart(device *process)
{
    plant *site = process->site;
    const ferrule_member_options options = {
        .handlers = {.on_message = on_message, .on_refusal = on_refusal, .context = process},
        .send_key_request = send_key_request,
        .transport = process,
        .keep_no_state = !process->persistent,
        .keep_waiting_frames = process->persistent,
    };
    device_stop(process);
    g_autofree char *path = plant_path(site, process->name);
    if (!(process->member = ferrule_member_new(path, &options, device_time(process), &site->error)))
        plant_fail(site);
    ferrule_member_tick(process->member, device_time(process));
    plant_settle(site);
}

device *plant_start(plant *site, device model)
{
    device *process = g_memdup2(&model, sizeof model);
    process->site = site;
    process->news = g_string_new(NULL);
    g_ptr_array_add(site->devices, process);
    device_restart(process);
    return process;
}

device *plant_join(plant *site, const char *name, int rights)
{
    plant_enrol(site, name, MEMBER_KIND(KEY_PAIR), rights);
    device *process = plant_start(site, (device){.name = name});
    plant_wait(site, SECOND);
    return process;
}

ferrule_statistics device_statistics(const device *process)
{
    return ferrule_member_statistics(process->member);
}

static parcel *parcel_new(plant *site, const char *text)
{
    parcel *sealed = g_malloc0(sizeof *sealed + strlen(text) + FERRULE_MAX_BURST_OVERHEAD);
    sealed->topic = TOPIC;
    g_ptr_array_add(site->parcels, sealed);
    return sealed;
}

parcel *device_seal(device *process, const char *text)
{
    parcel *sealed = parcel_new(process->site, text);
    sealed->size = ferrule_member_seal(process->member, device_time(process), TOPIC, text,
                                       strlen(text), sealed->frame, &process->site->error);
    return sealed->size ? sealed : NULL;
}

void device_seal_many(device *process, parcel **sealed, size_t count)
{
    g_autofree ferrule_outgoing *messages = g_new(ferrule_outgoing, count);
    g_auto(GStrv) texts = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        texts[i] = g_strdup_printf("%zu", i);
        sealed[i] = parcel_new(process->site, texts[i]);
        messages[i] = (ferrule_outgoing){TOPIC, texts[i], strlen(texts[i]), sealed[i]->frame, 0};
    }
    if (ferrule_member_seal_many(process->member, device_time(process), messages, count,
                                 &process->site->error) != count)
        plant_fail(process->site);
    for (size_t i = 0; i < count; i++)
        sealed[i]->size = messages[i].frame_size;
}

parcel *device_seal_will(device *process, const char *text)
{
    parcel *sealed = parcel_new(process->site, text);
    sealed->size = sender_seal_will(process->member, TOPIC, bytes_of_text(text), sealed->frame,
                                    &process->site->error);
    return sealed->size ? sealed : NULL;
}

void device_receive(device *process, const parcel *sealed)
{
    if (!sealed)
        plant_fail(process->site);
    ferrule_member_receive(process->member, device_time(process), sealed->topic, sealed->frame,
                           sealed->size, sealed->retained);
}

const char *device_heard(device *process)
{
    g_free(process->heard);
    process->heard = g_strchug(g_strdup(process->news->str));
    g_string_truncate(process->news, 0);
    return process->heard;
}

const char *device_open(device *process, const parcel *sealed)
{
    device_receive(process, sealed);
    plant_settle(process->site);
    return device_heard(process);
}
