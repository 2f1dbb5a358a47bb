/* MITRE's catalogues: cwec_latest.xml and capec_latest.xml. */
#include "services/vulnd/data/feed_formats.h"
#include "services/vulnd/data/list.h"
#include "services/vulnd/data/xml.h"

typedef struct {
    xml_tree *tree;
    const feed_sink *sink;
    const char *date;
    const xml_node *simplified_view;
} catalogue_file;

static unsigned id_of(const xml_node *node)
{
    const char *text = xml_attribute(node, "ID");
    unsigned id;
    return list_next_number(&text, &id) ? id : 0;
}

/* Joins one attribute of each item in a list. */
static char *join_attributes(const xml_node *list, const char *attribute)
{
    GString *joined = g_string_new(NULL);
    for (const xml_node *item = list ? list->first : NULL; item; item = item->next)
        list_append(joined, ";", xml_attribute(item, attribute));
    return g_string_free(joined, FALSE);
}

/* View 1003 has two levels: its members, and their children in that view. */
static bool is_in_view(const catalogue_file *file, const xml_node *weakness)
{
    const xml_node *link;
    XML_EACH (link, xml_child(weakness, "Related_Weaknesses"), "Related_Weakness")
        if (xml_attribute_is(link, "Nature", "ChildOf") &&
            xml_attribute_is(link, "View_ID", "1003"))
            return true;
    XML_EACH (link, xml_child(file->simplified_view, "Members"), "Has_Member")
        if (xml_attribute_is(link, "CWE_ID", xml_attribute(weakness, "ID")))
            return true;
    return false;
}

static void add_parents(GString *parents, const xml_node *weakness, bool primary)
{
    const xml_node *link;
    XML_EACH (link, xml_child(weakness, "Related_Weaknesses"), "Related_Weakness")
        if (xml_attribute_is(link, "Nature", "ChildOf") &&
            xml_attribute_is(link, "View_ID", "1000") &&
            xml_attribute_is(link, "Ordinal", "Primary") == primary)
            list_append(parents, ";", xml_attribute(link, "CWE_ID"));
}

static void deliver_mitigations(const catalogue_file *file, const xml_node *weakness)
{
    const xml_node *mitigation, *phase;
    XML_EACH (mitigation, xml_child(weakness, "Potential_Mitigations"), "Mitigation") {
        g_autoptr(GString) phases = g_string_new(NULL);
        XML_EACH (phase, mitigation, "Phase")
            list_append(phases, ";", xml_text(file->tree, phase));
        const char *text = xml_text(file->tree, xml_child(mitigation, "Description"));
        file->sink->mitigation(file->sink->context,
                               &(mitigation_entry){id_of(weakness), phases->str, text});
    }
}

static void deliver_cwe(const catalogue_file *file, const xml_node *node)
{
    g_autoptr(GString) parents = g_string_new(NULL);
    g_autoptr(GString) terms = g_string_new(NULL);
    g_autofree char *patterns =
        join_attributes(xml_child(node, "Related_Attack_Patterns"), "CAPEC_ID");
    add_parents(parents, node, true);
    add_parents(parents, node, false);
    const xml_node *term;
    XML_EACH (term, xml_child(node, "Alternate_Terms"), "Alternate_Term")
        list_append(terms, ";", xml_text(file->tree, xml_child(term, "Term")));
    const char *usage = xml_text(file->tree, xml_child(xml_child(node, "Mapping_Notes"), "Usage"));
    cwe_entry entry = {
        .id = id_of(node),
        .name = xml_attribute(node, "Name"),
        .description = xml_text(file->tree, xml_child(node, "Description")),
        .alternate_terms = terms->str,
        .parents = parents->str,
        .patterns = patterns,
        .in_view = is_in_view(file, node),
        .discouraged = strcmp(usage, "Discouraged") == 0,
        .is_weakness =
            strcmp(node->name, "Weakness") == 0 && !xml_attribute_is(node, "Status", "Deprecated"),
        .date = file->date,
    };
    if (file->sink->cwe)
        file->sink->cwe(file->sink->context, &entry);
    if (file->sink->mitigation)
        deliver_mitigations(file, node);
}

static void deliver_weaknesses(catalogue_file *file, const xml_node *root)
{
    const xml_node *node;
    XML_EACH (node, xml_child(root, "Views"), "View")
        if (xml_attribute_is(node, "ID", "1003"))
            file->simplified_view = node;
    XML_EACH (node, xml_child(root, "Weaknesses"), "Weakness")
        deliver_cwe(file, node);
    XML_EACH (node, xml_child(root, "Categories"), "Category")
        deliver_cwe(file, node);
    XML_EACH (node, xml_child(root, "Views"), "View")
        deliver_cwe(file, node);
}

static void deliver_pattern(const catalogue_file *file, const xml_node *node)
{
    g_autofree char *cwes = join_attributes(xml_child(node, "Related_Weaknesses"), "CWE_ID");
    g_autoptr(GString) mitigations = g_string_new(NULL);
    const xml_node *mitigation;
    XML_EACH (mitigation, xml_child(node, "Mitigations"), "Mitigation")
        list_append(mitigations, " | ", xml_text(file->tree, mitigation));
    capec_entry entry = {
        .id = id_of(node),
        .name = xml_attribute(node, "Name"),
        .likelihood = xml_text(file->tree, xml_child(node, "Likelihood_Of_Attack")),
        .severity = xml_text(file->tree, xml_child(node, "Typical_Severity")),
        .cwes = cwes,
        .mitigations = mitigations->str,
        .date = file->date,
    };
    file->sink->capec(file->sink->context, &entry);
}

feed_outcome feed_parse_xml(GString *content, const char *name, const feed_sink *sink,
                            ferrule_error *error)
{
    if (!strstr(content->str, "Weakness_Catalog") &&
        !strstr(content->str, "Attack_Pattern_Catalog"))
        return FEED_UNKNOWN;
    g_autoptr(xml_tree) tree =
        xml_parse((bytes){(uint8_t *)content->str, content->len}, name, error);
    if (!tree)
        return FEED_FAILED;
    const xml_node *root = xml_root(tree), *node;
    catalogue_file file = {tree, sink, xml_attribute(root, "Date"), NULL};
    if (xml_child(root, "Weaknesses"))
        deliver_weaknesses(&file, root);
    XML_EACH (node, xml_child(root, "Attack_Patterns"), "Attack_Pattern")
        if (sink->capec && !xml_attribute_is(node, "Status", "Deprecated"))
            deliver_pattern(&file, node);
    return FEED_READ;
}
