#include "services/vulnd/assess/devices.h"

#include "common/sdk/member/buffer.h"
#include "services/vulnd/data/cpe.h"

device_list *device_list_new(void)
{
    device_list *devices = g_new(device_list, 1);
    *devices = (device_list){g_array_new(FALSE, FALSE, sizeof(device)), g_string_chunk_new(4096)};
    return devices;
}

void device_list_free(device_list *devices)
{
    if (!devices)
        return;
    g_string_chunk_free(devices->strings);
    g_array_unref(devices->items);
    g_free(devices);
}

static const char *keep(device_list *devices, const char *text)
{
    static const char *const blanks[] = {"-",    "?",   "*",       "n/a", "none",
                                         "null", "tbd", "unknown", NULL};
    g_autofree char *valid = g_strstrip(g_utf8_make_valid(text ? text : "", -1));
    g_autofree char *lower = g_ascii_strdown(valid, -1);
    return g_string_chunk_insert_const(devices->strings,
                                       g_strv_contains(blanks, lower) ? "" : valid);
}

/* A CPE's vendor and product are the data's own names, so they outrank the others. */
static bool apply_cpe(device_list *devices, device *item, ferrule_error *error)
{
    g_autofree char *fields = g_strdup(item->cpe);
    cpe_name name;
    if (!cpe_parse(fields, &name))
        return error_set(error, FERRULE_INVALID,
                         "'%.100s' is not a CPE; write one as cpe:2.3:o:VENDOR:PRODUCT:VERSION",
                         item->cpe);
    item->vendor = keep(devices, name.vendor);
    item->model = keep(devices, name.product);
    item->vendor_is_hint = false;
    g_autofree char *version =
        g_strjoin(" ", keep(devices, name.version), keep(devices, name.update), NULL);
    if (!*item->firmware && *version != ' ')
        item->firmware = keep(devices, version);
    return true;
}

bool device_list_add(device_list *devices, device item, ferrule_error *error)
{
    const char **fields[] = {&item.name,     &item.vendor, &item.model,
                             &item.firmware, &item.cpe,    &item.text};
    for (size_t index = 0; index < G_N_ELEMENTS(fields); index++) {
        size_t limit = fields[index] == &item.text ? DEVICE_TEXT_MAX : DEVICE_NAME_MAX;
        *fields[index] = keep(devices, *fields[index]);
        if (strlen(*fields[index]) > limit)
            return error_set(error, FERRULE_INVALID,
                             "'%.40s...' is over %zu bytes long; shorten it", *fields[index],
                             limit);
    }
    if (devices->items->len == DEVICES_MAX)
        return error_set(error, FERRULE_INVALID, "that is over %d devices; assess them in parts",
                         DEVICES_MAX);
    if (*item.cpe && !apply_cpe(devices, &item, error))
        return false;
    g_array_append_val(devices->items, item);
    return true;
}

bool device_list_parse(device_list *devices, bytes content, const char *name, ferrule_error *error)
{
    bytes text = bytes_unmarked(content);
    size_t start = 0;
    while (start < text.size && g_ascii_isspace(text.data[start]))
        start++;
    uint8_t first = start < text.size ? text.data[start] : 0;
    device_reader *read = first == '{'   ? devices_read_json
                          : first == '<' ? devices_read_xml
                                         : devices_read_inventory;
    guint before = devices->items->len;
    return read(devices, text, name, error) &&
           (devices->items->len > before ||
            error_set(error, FERRULE_INVALID, "%s lists no device; add one, or leave it out",
                      name));
}
