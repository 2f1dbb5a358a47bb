/* CycloneDX in JSON: the device that the bill is for, and each component in it. */
#include "services/vulnd/assess/devices.h"
#include "services/vulnd/data/json_fields.h"

static const char *maker_of(const json_t *component)
{
    const char *choices[] = {json_text(json_object_get(component, "manufacturer"), "name"),
                             json_text(json_object_get(component, "supplier"), "name"),
                             json_text(component, "publisher")};
    for (size_t index = 0; index < G_N_ELEMENTS(choices); index++)
        if (*choices[index])
            return choices[index];
    return json_text(component, "group");
}

static bool add_within(device_list *devices, const json_t *owner, ferrule_error *error);

static bool add_component(device_list *devices, const json_t *component, ferrule_error *error)
{
    device item = {.name = json_text(component, "name"),
                   .vendor = maker_of(component),
                   .model = json_text(component, "name"),
                   .firmware = json_text(component, "version"),
                   .cpe = json_text(component, "cpe"),
                   .vendor_is_hint = true};
    bool is_product = *item.model && !json_text_is(component, "type", "file");
    return (!is_product || device_list_add(devices, item, error)) &&
           add_within(devices, component, error);
}

static bool add_within(device_list *devices, const json_t *owner, ferrule_error *error)
{
    const json_t *component;
    JSON_EACH (component, owner, "components")
        if (!add_component(devices, component, error))
            return false;
    return true;
}

bool devices_read_json(device_list *devices, bytes content, const char *name, ferrule_error *error)
{
    json_error_t failure;
    g_autoptr(json_t) bill = json_loadb((const char *)content.data, content.size, 0, &failure);
    if (!bill)
        return error_set(error, FERRULE_INVALID, "%s, line %d: %s; give the whole JSON file", name,
                         failure.line, failure.text);
    if (!json_text_is(bill, "bomFormat", "CycloneDX"))
        return error_set(
            error, FERRULE_INVALID,
            "%s is JSON but not CycloneDX; give that, an inventory table or nmap's XML", name);
    const json_t *subject = json_object_get(json_object_get(bill, "metadata"), "component");
    return (add_component(devices, subject, error) && add_within(devices, bill, error)) ||
           error_set(error, error->status, "%s: %s", name, error->message);
}
