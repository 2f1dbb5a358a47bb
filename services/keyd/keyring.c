#include "services/keyd/keyring.h"

#include "common/sdk/member/file.h"

#define FORMAT "ferrule-keyring/1"

static void wipe_master(void *master)
{
    crypto_wipe(master, sizeof(keyring_master));
}

static GArray *masters_new(void)
{
    GArray *masters = g_array_new(FALSE, FALSE, sizeof(keyring_master));
    g_array_set_clear_func(masters, wipe_master);
    return masters;
}

static keyring *keyring_new(const char *path)
{
    keyring *ring = g_new0(keyring, 1);
    ring->path = g_strdup(path);
    ring->masters = masters_new();
    return ring;
}

void keyring_free(keyring *ring)
{
    if (!ring)
        return;
    g_array_unref(ring->masters);
    g_free(ring->path);
    crypto_wipe(ring, sizeof *ring);
    g_free(ring);
}

static void derive_permanent_keys(keyring *ring)
{
    wrap_key seed = wrap_key_derive(ring->root, "ferrule anchor 1");
    crypto_signer_from_seed(&ring->anchor, seed.secret);
    crypto_wipe(&seed, sizeof seed);
    memcpy(ring->public_keys.anchor, ring->anchor.public_key, CRYPTO_PUBLIC_SIZE);
    ring->agreement = wrap_key_derive(ring->root, "ferrule agreement 1");
    crypto_agreement_public(ring->agreement.secret, ring->public_keys.agreement);
}

static uint32_t newest(const GArray *masters)
{
    return masters->len ? g_array_index(masters, keyring_master, masters->len - 1).number : 0;
}

static void append_master(keyring *ring)
{
    keyring_master master = {.number = newest(ring->masters) + 1};
    crypto_random(&master.key, sizeof master.key);
    g_array_append_val(ring->masters, master);
    wipe_master(&master);
}

static bool save(const keyring *ring, ferrule_error *error)
{
    json_t *masters = json_array();
    for (guint i = 0; i < ring->masters->len; i++) {
        const keyring_master *master = &g_array_index(ring->masters, keyring_master, i);
        json_array_append_new(masters,
                              json_pack("{sI so}", "number", (json_int_t)master->number, "key",
                                        json_hex(master->key.secret, CRYPTO_SECRET_SIZE)));
    }
    g_autoptr(json_t) file =
        json_pack("{ss so so so so}", "format", FORMAT, "deployment",
                  json_hex(ring->public_keys.id, DEPLOYMENT_ID_SIZE), "root",
                  json_hex(ring->root, sizeof ring->root), "first_administrator",
                  json_hex(ring->first_administrator, CRYPTO_PUBLIC_SIZE), "master_keys", masters);
    return json_document_save(ring->path, file, error);
}

static GArray *read_masters(const json_t *list)
{
    g_autoptr(GArray) masters = masters_new();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        json_int_t number = json_integer_value(json_object_get(entry, "number"));
        keyring_master master = {.number = (uint32_t)number};
        if (number <= newest(masters) || number > UINT32_MAX ||
            !json_hex_value(json_object_get(entry, "key"), master.key.secret, CRYPTO_SECRET_SIZE))
            return NULL;
        g_array_append_val(masters, master);
        wipe_master(&master);
    }
    return masters->len ? g_steal_pointer(&masters) : NULL;
}

keyring *keyring_load(const char *path, ferrule_error *error)
{
    g_autoptr(json_t) file = json_document_load(path, FORMAT, error);
    if (!file)
        return NULL;
    g_autoptr(keyring) ring = keyring_new(path);
    g_autoptr(GArray) masters = read_masters(json_object_get(file, "master_keys"));
    if (!masters ||
        !json_hex_value(json_object_get(file, "deployment"), ring->public_keys.id,
                        DEPLOYMENT_ID_SIZE) ||
        !json_hex_value(json_object_get(file, "root"), ring->root, sizeof ring->root) ||
        !json_hex_value(json_object_get(file, "first_administrator"), ring->first_administrator,
                        CRYPTO_PUBLIC_SIZE)) {
        error_format(error, FERRULE_INVALID, "%s is damaged; restore it from a backup", path);
        return NULL;
    }
    g_array_append_vals(ring->masters, masters->data, masters->len);
    derive_permanent_keys(ring);
    return g_steal_pointer(&ring);
}

bool keyring_create(const char *path, const char *administrator_path, ferrule_error *error)
{
    g_autoptr(keyring) ring = keyring_new(path);
    crypto_random(ring->public_keys.id, DEPLOYMENT_ID_SIZE);
    crypto_random(ring->root, sizeof ring->root);
    derive_permanent_keys(ring);
    append_master(ring);

    admin_credential first = {.deployment = ring->public_keys};
    admin_credential_draw_key(&first);
    memcpy(ring->first_administrator, first.signer.public_key, CRYPTO_PUBLIC_SIZE);
    bool saved =
        admin_credential_save(administrator_path, "admin", &first, error) && save(ring, error);
    crypto_wipe(&first, sizeof first);
    return saved;
}

static bool reload_masters(keyring *ring, ferrule_error *error)
{
    g_autoptr(keyring) saved = keyring_load(ring->path, error);
    if (!saved)
        return false;
    if (memcmp(&saved->public_keys, &ring->public_keys, sizeof ring->public_keys) != 0)
        return error_set(error, FERRULE_INVALID, "%s is now of another deployment", ring->path);
    g_array_set_size(ring->masters, 0);
    g_array_append_vals(ring->masters, saved->masters->data, saved->masters->len);
    return true;
}

static const wrap_key *find_master(const keyring *ring, uint32_t number)
{
    for (guint i = 0; i < ring->masters->len; i++)
        if (g_array_index(ring->masters, keyring_master, i).number == number)
            return &g_array_index(ring->masters, keyring_master, i).key;
    return NULL;
}

const wrap_key *keyring_master_key(keyring *ring, uint32_t number, ferrule_error *error)
{
    if (!find_master(ring, number) && !reload_masters(ring, error))
        return NULL;
    const wrap_key *key = find_master(ring, number);
    if (!key)
        error_format(error, FERRULE_SYSTEM,
                     "the key store needs master key %u, which %s lacks; copy the keyring from the "
                     "replica that rotated it",
                     number, ring->path);
    return key;
}

uint32_t keyring_newest_master(keyring *ring, ferrule_error *error)
{
    return reload_masters(ring, error) ? newest(ring->masters) : 0;
}

bool keyring_add_master(keyring *ring, ferrule_error *error)
{
    g_auto(file_descriptor) lock = file_lock_parent(ring->path, error);
    if (lock < 0 || !reload_masters(ring, error))
        return false;
    append_master(ring);
    return save(ring, error);
}

bool keyring_drop_masters_before(keyring *ring, uint32_t number, ferrule_error *error)
{
    g_auto(file_descriptor) lock = file_lock_parent(ring->path, error);
    if (lock < 0 || !reload_masters(ring, error))
        return false;
    guint before = ring->masters->len;
    while (ring->masters->len > 1 &&
           g_array_index(ring->masters, keyring_master, 0).number < number)
        g_array_remove_index(ring->masters, 0);
    return ring->masters->len == before || save(ring, error);
}
