#include "common/sdk/device/device.h"

enum { STEPS_AT_ONCE = 16 };

_Static_assert(sizeof(device) <= sizeof(ferrule_device), "ferrule_device is too small");

const char *ferrule_device_explain(ferrule_device_status status)
{
    static const char *const texts[FERRULE_DEVICE_STATUS_COUNT] = {
        [FERRULE_DEVICE_OK] = "ready",
        [FERRULE_DEVICE_OFFLINE] = "not connected to the broker or gateway",
        [FERRULE_DEVICE_JOINING] = "waiting for keyd",
        [FERRULE_DEVICE_SENDING] = "the last message has not gone yet",
        [FERRULE_DEVICE_ASLEEP] = "asleep",
        [FERRULE_DEVICE_BAD_OPTIONS] =
            "the options lack a port or protocol, or break a limit on topics",
        [FERRULE_DEVICE_BAD_IDENTITY] =
            "the identity is miscopied, or is a key pair and needs the signed build",
        [FERRULE_DEVICE_NO_ENTROPY] =
            "the port has neither entropy nor a sound boot counter; give it one",
        [FERRULE_DEVICE_STORAGE_FAILED] =
            "the record is damaged, or could not be saved; check the storage",
        [FERRULE_DEVICE_UNKNOWN_TOPIC] = "that topic is not in the options; add it",
        [FERRULE_DEVICE_TOO_LARGE] = "the payload is over 256 bytes; split it",
        [FERRULE_DEVICE_NOT_ALLOWED] =
            "this member may not publish there; see: ferrule member allow --help",
        [FERRULE_DEVICE_DENIED] =
            "keyd has revoked this member, or it has a newer key; enrol it anew",
        [FERRULE_DEVICE_REJECTED] =
            "the broker or gateway refused a login, topic or message; see its log",
        [FERRULE_DEVICE_GRANT_TOO_LARGE] =
            "its topics are in too many groups, or a group's filters are too long",
        [FERRULE_DEVICE_CANNOT_ROTATE] =
            "keyd wants a new key, which needs both entropy and storage",
    };
    return status < FERRULE_DEVICE_STATUS_COUNT ? texts[status] : "unknown";
}

void device_report(const device *self, ferrule_device_status trouble)
{
    if (self->options->on_trouble)
        self->options->on_trouble(self->options->context, trouble);
}

const char *device_topic_name(const device *self, size_t topic)
{
    if (topic >= DEVICE_OWN_TOPICS)
        return self->options->topics[topic - DEVICE_OWN_TOPICS].name;
    if (topic == DEVICE_REPLY_TOPIC)
        return self->link.reply_topic;
    return topic == DEVICE_REQUEST_TOPIC ? TOPIC_KEY_REQUEST : TOPIC_KEY_NOTICE;
}

size_t device_find_topic(const device *self, bytes name)
{
    for (size_t topic = 0; topic < DEVICE_OWN_TOPICS + self->options->topic_count; topic++) {
        bytes own = bytes_of_text(device_topic_name(self, topic));
        if (own.size == name.size && memcmp(own.data, name.data, name.size) == 0)
            return topic;
    }
    return DEVICE_NO_TOPIC;
}

const device_group *device_group_covering(const device *self, size_t topic)
{
    for (size_t i = 0; i < FERRULE_DEVICE_MAX_GROUPS; i++)
        if (self->groups[i].topics >> (topic - DEVICE_OWN_TOPICS) & 1)
            return &self->groups[i];
    return NULL;
}

const grant_key *device_find_key(const device_group *group, uint32_t generation, key_position leaf,
                                 bool for_sealing)
{
    for (size_t i = 0; i < group->key_count; i++)
        if (grant_key_serves(&group->keys[i], generation, leaf, for_sealing))
            return &group->keys[i];
    return NULL;
}

/* HKDF as a generator: the seed is this run's alone, and no draw repeats another's number. */
void device_random(device *self, void *out, size_t size)
{
    self->draws++;
    if (!crypto_derive(CRYPTO_SHA256, (bytes){self->seed, sizeof self->seed}, (bytes){0},
                       (bytes){(const uint8_t *)&self->draws, sizeof self->draws}, out, size))
        __builtin_trap();
}

/* The secret makes the seed unpredictable, and either entropy or the boot counter makes it new. */
static ferrule_device_status sow(device *self, bool is_store_sound)
{
    const ferrule_device_options *options = self->options;
    uint8_t salt[CRYPTO_SECRET_SIZE + sizeof self->boots] = {0};
    self->has_entropy = options->port->entropy &&
                        options->port->entropy(options->context, salt, CRYPTO_SECRET_SIZE);
    if (!self->has_entropy && !(is_store_sound && device_store_count_boot(self)))
        return FERRULE_DEVICE_NO_ENTROPY;
    memcpy(salt + CRYPTO_SECRET_SIZE, &self->boots, sizeof self->boots);
    bool sown = crypto_derive(CRYPTO_SHA256, (bytes){self->who.secret, sizeof self->who.secret},
                              (bytes){salt, sizeof salt}, bytes_of_text("ferrule v1 device seed"),
                              self->seed, sizeof self->seed);
    crypto_wipe(salt, sizeof salt);
    return sown ? FERRULE_DEVICE_OK : FERRULE_DEVICE_NO_ENTROPY;
}

static bool read_hex(const char *text, uint8_t *out, size_t size)
{
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";
    if (!text || strlen(text) != 2 * size)
        return false;
    for (size_t i = 0; i < 2 * size; i++) {
        const char *digit = strchr(digits, text[i]);
        if (!digit)
            return false;
        out[i / 2] = (uint8_t)((i % 2 ? out[i / 2] << 4 : 0) | (digit - digits) % 16);
    }
    return true;
}

static bool read_identity(const ferrule_device_identity *given, device_identity *who)
{
    static const char *const kinds[] = {[DEVICE_SHARED_SECRET] = "shared-secret",
                                        [DEVICE_KEY_PAIR] = "key-pair",
                                        [DEVICE_SEND_ONLY] = "send-only"};
    while (given->kind && who->kind <= DEVICE_SEND_ONLY &&
           strcmp(given->kind, kinds[who->kind]) != 0)
        who->kind++;
    return given->kind && who->kind <= DEVICE_SEND_ONLY && given->member && given->name &&
           strlen(given->name) <= GRANT_MAX_NAME &&
           read_hex(given->deployment, who->deployment, sizeof who->deployment) &&
           read_hex(given->secret, who->secret, sizeof who->secret);
}

bool device_derive_keys(device *self)
{
    device_identity *who = &self->who;
    const ferrule_device_identity *given = &self->options->identity;
    uint8_t keyd[CRYPTO_PUBLIC_SIZE];
    if (who->kind != DEVICE_KEY_PAIR)
        return join_pair_key_derive(who->deployment, given->member, who->secret, &who->pair);
    return read_hex(given->keyd, keyd, sizeof keyd) &&
           join_pair_key_agree(who->deployment, given->member, who->secret, keyd, &who->signer,
                               &who->pair);
}

/* It seals as if in a static group that has its name. */
static void provision_send_only(device *self)
{
    device_group *group = &self->groups[0];
    *group = (device_group){.generation = 1,
                            .topics = UINT8_MAX,
                            .may_publish = true,
                            .key_count = 1,
                            .keys[0].generation = 1};
    bytes name = bytes_of_text(self->options->identity.name);
    memcpy(group->name, name.data, name.size);
    memcpy(group->keys[0].node.key, self->who.secret, CRYPTO_KEY_SIZE);
}

static bool are_options_sound(const ferrule_device_options *options)
{
    const ferrule_device_port *port = options->port;
    if (!options->protocol || !port || !port->milliseconds || !port->open || !port->close ||
        !port->send || !port->receive || !port->load != !port->save ||
        options->topic_count > FERRULE_DEVICE_MAX_TOPICS)
        return false;
    for (size_t i = 0; i < options->topic_count; i++) {
        const char *name = options->topics[i].name;
        if (!name || strlen(name) > FERRULE_DEVICE_MAX_TOPIC || !topic_is_valid(name) ||
            topic_is_internal(name))
            return false;
    }
    return true;
}

/* Every call from outside begins by reading the clock. */
static device *enter(ferrule_device *handle)
{
    device *self = (device *)handle;
    uint32_t tick = self->options->port->milliseconds(self->options->context);
    self->now_ms += tick - self->last_tick;
    self->last_tick = tick;
    return self;
}

ferrule_device_status ferrule_device_start(ferrule_device *handle,
                                           const ferrule_device_options *options)
{
    device *self = memset(handle, 0, sizeof *handle);
    self->options = options;
    if (!are_options_sound(options))
        return FERRULE_DEVICE_BAD_OPTIONS;
    if (!crypto_start() || !read_identity(&options->identity, &self->who))
        return FERRULE_DEVICE_BAD_IDENTITY;
    device_link_start(self);
    ferrule_device_status status = sow(self, device_store_load(self));
    if (status != FERRULE_DEVICE_OK)
        return status;
    if (!device_derive_keys(self))
        return FERRULE_DEVICE_BAD_IDENTITY;
    self->last_tick = options->port->milliseconds(options->context);
    if (self->who.kind == DEVICE_SEND_ONLY)
        provision_send_only(self);
    device_exchange_refresh(self);
    return FERRULE_DEVICE_OK;
}

static ferrule_device_status status_of(const device *self)
{
    bool has_keys = self->exchange.last_granted_attempt || self->groups[0].topics;
    if (self->exchange.denied)
        return FERRULE_DEVICE_DENIED;
    if (self->link.activity == DEVICE_ASLEEP)
        return FERRULE_DEVICE_ASLEEP;
    if (self->link.activity < DEVICE_IDLE)
        return FERRULE_DEVICE_OFFLINE;
    if (self->outgoing.topic || self->link.wants_sleep)
        return FERRULE_DEVICE_SENDING;
    return has_keys && self->now_ms >= self->exchange.patient_until_ms ? FERRULE_DEVICE_OK
                                                                       : FERRULE_DEVICE_JOINING;
}

ferrule_device_status ferrule_device_poll(ferrule_device *handle)
{
    device *self = enter(handle);
    bool more = true;
    for (int step = 0; more && step < STEPS_AT_ONCE; step++) {
        more = device_link_poll(enter(handle));
        device_inbox_deliver(self);
    }
    return status_of(self);
}

ferrule_device_status ferrule_device_publish(ferrule_device *handle, const char *topic,
                                             const void *payload, size_t size, int flags)
{
    device *self = enter(handle);
    size_t number = device_find_topic(self, bytes_of_text(topic));
    if (number < DEVICE_OWN_TOPICS || number == DEVICE_NO_TOPIC)
        return FERRULE_DEVICE_UNKNOWN_TOPIC;
    if (size > FERRULE_DEVICE_MAX_PAYLOAD)
        return FERRULE_DEVICE_TOO_LARGE;
    if (self->link.activity == DEVICE_ASLEEP)
        return FERRULE_DEVICE_ASLEEP;
    return self->outgoing.topic ? FERRULE_DEVICE_SENDING
                                : device_seal(self, number, (bytes){payload, size}, flags);
}

void ferrule_device_sleep(ferrule_device *handle, uint16_t seconds)
{
    device_link *link = &enter(handle)->link;
    link->wants_sleep = true;
    link->sleep_seconds = seconds;
}

void ferrule_device_wake(ferrule_device *handle)
{
    device *self = enter(handle);
    self->link.wants_sleep = false;
    if (self->link.activity == DEVICE_ASLEEP) {
        self->link.activity = DEVICE_OFFLINE;
        device_exchange_refresh(self);
    }
}

int64_t ferrule_device_time(ferrule_device *handle)
{
    return device_time(enter(handle));
}
