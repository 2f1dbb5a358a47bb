/* nmap's XML (-oX), and CycloneDX in XML. */
#include "services/vulnd/assess/devices.h"
#include "services/vulnd/data/xml.h"

enum { LEAST_ACCURACY = 90 };

typedef struct {
    xml_tree *tree;
    device_list *devices;
    ferrule_error *error;
    bool failed;
} xml_listing;

static void add(xml_listing *listing, device item)
{
    listing->failed = listing->failed || !device_list_add(listing->devices, item, listing->error);
}

static const char *child_text(xml_listing *listing, const xml_node *parent, const char *name)
{
    return xml_text(listing->tree, xml_child(parent, name));
}

static const char *script_value(xml_listing *listing, const xml_node *script, const char *key)
{
    const xml_node *element;
    XML_EACH (element, script, "elem")
        if (xml_attribute_is(element, "key", key))
            return xml_text(listing->tree, element);
    return "";
}

/* The scripts that ask a controller what it is. */
static void add_script(xml_listing *listing, const xml_node *script, const char *name)
{
    if (xml_attribute_is(script, "id", "s7-info"))
        add(listing, (device){name, "Siemens", script_value(listing, script, "Module Type"),
                              script_value(listing, script, "Version"), NULL, NULL, false});
    if (xml_attribute_is(script, "id", "enip-info"))
        add(listing, (device){name, script_value(listing, script, "vendor"),
                              script_value(listing, script, "productName"),
                              script_value(listing, script, "revision"), NULL, NULL, false});
}

/* A service's version may be its web server's as well as the firmware's. So it counts only where
 * nmap has put it in a CPE. */
static void add_service(xml_listing *listing, const xml_node *service, const char *name)
{
    const char *product = xml_attribute(service, "product");
    const xml_node *cpe;
    XML_EACH (cpe, service, "cpe") {
        const char *text = xml_text(listing->tree, cpe);
        add(listing, (device){.name = name, .cpe = text});
        product = g_str_has_prefix(text, "cpe:/o") ? product : "";
    }
    if (*product)
        add(listing, (device){.name = name, .text = product});
}

static void add_ports(xml_listing *listing, const xml_node *host, const char *address)
{
    const xml_node *port, *script;
    XML_EACH (port, xml_child(host, "ports"), "port") {
        if (!g_str_has_prefix(xml_attribute(xml_child(port, "state"), "state"), "open"))
            continue;
        g_autofree char *name = g_strdup_printf("%s %s/%s", address, xml_attribute(port, "portid"),
                                                xml_attribute(port, "protocol"));
        add_service(listing, xml_child(port, "service"), name);
        XML_EACH (script, port, "script")
            add_script(listing, script, name);
    }
}

/* A fingerprint's "2.6" is a family of versions, so it rules nothing out. */
static void add_system(xml_listing *listing, const xml_node *match, const char *address)
{
    const xml_node *class, *cpe;
    if (g_ascii_strtoll(xml_attribute(match, "accuracy"), NULL, 10) < LEAST_ACCURACY)
        return;
    XML_EACH (class, match, "osclass")
        XML_EACH (cpe, class, "cpe") {
            g_auto(GStrv) fields = g_strsplit(xml_text(listing->tree, cpe), ":", 5);
            if (g_strv_length(fields) == 5)
                g_clear_pointer(&fields[4], g_free);
            g_autofree char *product = g_strjoinv(":", fields);
            add(listing, (device){.name = address, .cpe = product});
        }
}

/* A host that nothing is known of is still listed, as having no evidence. */
static void add_host(xml_listing *listing, const xml_node *host)
{
    const char *address = xml_attribute(xml_child(host, "address"), "addr"), *card_vendor = "";
    guint before = listing->devices->items->len;
    const xml_node *other;
    XML_EACH (other, host, "address")
        if (xml_attribute_is(other, "addrtype", "mac"))
            card_vendor = xml_attribute(other, "vendor");
    add_ports(listing, host, address);
    add_system(listing, xml_child(xml_child(host, "os"), "osmatch"), address);
    if (listing->devices->items->len == before)
        add(listing, (device){.name = address, .vendor = card_vendor});
}

static const char *maker_of(xml_listing *listing, const xml_node *component)
{
    const char *choices[] = {child_text(listing, xml_child(component, "manufacturer"), "name"),
                             child_text(listing, xml_child(component, "supplier"), "name"),
                             child_text(listing, component, "publisher")};
    for (size_t index = 0; index < G_N_ELEMENTS(choices); index++)
        if (*choices[index])
            return choices[index];
    return child_text(listing, component, "group");
}

static void add_components(xml_listing *listing, const xml_node *owner)
{
    const xml_node *component;
    XML_EACH (component, owner, "component") {
        const char *name = child_text(listing, component, "name");
        if (*name && !xml_attribute_is(component, "type", "file"))
            add(listing, (device){name, maker_of(listing, component), name,
                                  child_text(listing, component, "version"),
                                  child_text(listing, component, "cpe"), NULL, true});
        add_components(listing, xml_child(component, "components"));
    }
}

bool devices_read_xml(device_list *devices, bytes content, const char *name, ferrule_error *error)
{
    g_autoptr(xml_tree) tree = xml_parse(content, name, error);
    if (!tree)
        return false;
    const xml_node *root = xml_root(tree), *host;
    if (strcmp(root->name, "nmaprun") != 0 && strcmp(root->name, "bom") != 0)
        return error_set(error, FERRULE_INVALID,
                         "%s is XML, but neither nmap's (-oX) nor CycloneDX; give one of those",
                         name);
    xml_listing listing = {tree, devices, error, false};
    XML_EACH (host, root, "host")
        if (!xml_attribute_is(xml_child(host, "status"), "state", "down"))
            add_host(&listing, host);
    add_components(&listing, xml_child(root, "metadata"));
    add_components(&listing, xml_child(root, "components"));
    return !listing.failed || error_set(error, error->status, "%s: %s", name, error->message);
}
