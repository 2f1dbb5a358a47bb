#include "services/keyd/restore_order.h"

#include "common/sdk/member/file.h"

#define PURPOSE "ferrule restore order 1"

bool restore_order_write(const char *path, const keyring *ring, const pb_backup *backup,
                         pb_administrator *rescuer, ferrule_error *error)
{
    uint8_t id[16];
    crypto_random(id, sizeof id);
    pb_restore_order order = pb_restore_order_empty();
    order.id = field_of_bytes((bytes){id, sizeof id});
    order.backup_ms = backup->created_ms;
    order.roster = backup->roster;
    order.rescuer = rescuer;
    g_autoptr(secret_bytes) plain = message_pack(&order);
    return wrap_write_file(path, ring->root, PURPOSE, bytes_of_array(plain), error);
}

pb_restore_order *restore_order_read(const char *path, const keyring *ring, ferrule_error *error)
{
    g_autoptr(secret_bytes) plain = wrap_read_file(path, ring->root, PURPOSE, error);
    g_autoptr(pb_restore_order) order =
        plain ? pb_restore_order_unpack(bytes_of_array(plain)) : NULL;
    const pb_deployment *saved = order && order->roster ? order->roster->deployment : NULL;
    if (saved && saved->audit_hash.len == CRYPTO_DIGEST_SIZE)
        return g_steal_pointer(&order);
    if (plain)
        error_format(error, FERRULE_INVALID, "%s is damaged; remove it, and restore again", path);
    return NULL;
}
