/* CSAF 2.0. A vulnerability names its products by id. The document's product tree defines those in
 * its branches, in a flat list, or as relationships between two others (section 3.2.2). */
#include "services/vulnd/data/feed_formats.h"
#include "services/vulnd/data/json_fields.h"

enum { VENDOR, NAME };

static void define(json_t *products, const json_t *product, const char *vendor, const char *name)
{
    if (product)
        json_object_set_new(products, json_text(product, "product_id"),
                            json_pack("[[ss]]", vendor, *name ? name : json_text(product, "name")));
}

static void define_branch(json_t *products, const json_t *branch, const char *vendor,
                          const char *name)
{
    if (json_text_is(branch, "category", "vendor"))
        vendor = json_text(branch, "name");
    if (json_text_is(branch, "category", "product_name"))
        name = json_text(branch, "name");
    define(products, json_object_get(branch, "product"), vendor, name);
    const json_t *twig;
    JSON_EACH (twig, branch, "branches")
        define_branch(products, twig, vendor, name);
}

static const char *part_of(const json_t *pair, size_t part)
{
    const char *text = json_string_value(json_array_get(pair, part));
    return text ? text : "";
}

static json_t *first_name(const json_t *products, const json_t *relationship, const char *key)
{
    return json_array_get(json_object_get(products, json_text(relationship, key)), 0);
}

/* A flaw in firmware or in a built-in part is its host's too. One in a program is not a flaw of the
 * system that it is installed on. */
static void define_relationship(json_t *products, const json_t *relationship)
{
    json_t *part = first_name(products, relationship, "product_reference");
    json_t *host = first_name(products, relationship, "relates_to_product_reference");
    bool is_within = json_text_is(relationship, "category", "default_component_of") ||
                     strcasestr(part_of(part, NAME), "firmware");
    json_object_set_new(products,
                        json_text(json_object_get(relationship, "full_product_name"), "product_id"),
                        json_pack("[O*O*]", part, is_within ? host : NULL));
}

json_t *csaf_products(const json_t *document)
{
    const json_t *tree = json_object_get(document, "product_tree"), *product, *relationship;
    json_t *products = json_object();
    define_branch(products, tree, "", "");
    JSON_EACH (product, tree, "full_product_names")
        define(products, product, "", "");
    JSON_EACH (relationship, tree, "relationships")
        define_relationship(products, relationship);
    return products;
}

static void add_products(cve_draft *draft, const json_t *products, const json_t *status)
{
    static const char *const lists[] = {"known_affected", "first_affected", "last_affected"};
    const json_t *id, *pair;
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++)
        JSON_EACH (id, status, lists[list])
            JSON_EACH (pair, products, json_string_value(id))
                cve_draft_add_name(draft, part_of(pair, VENDOR), part_of(pair, NAME));
}

void cve_draft_from_csaf(cve_draft *draft, const json_t *document, const json_t *products,
                         const json_t *item)
{
    const json_t *tracking = json_object_get(json_object_get(document, "document"), "tracking");
    const json_t *note, *score;
    cve_draft_start(draft, FEED_ADVISORIES);
    draft->entry.id = json_text(item, "cve");
    draft->entry.advisory = json_text(tracking, "id");
    draft->entry.published = json_text(tracking, "initial_release_date");
    draft->entry.modified = json_text(tracking, "current_release_date");
    cve_draft_add_cwe(draft, json_text(json_object_get(item, "cwe"), "id"));
    JSON_EACH (note, item, "notes")
        if (json_text_is(note, "category", "summary") ||
            json_text_is(note, "category", "description"))
            draft->entry.description = json_text(note, "text");
    JSON_EACH (score, item, "scores") {
        const json_t *base = json_object_get(json_object_get(score, "cvss_v3"), "baseScore");
        draft->entry.cvss = MAX(draft->entry.cvss, json_number_value(base));
    }
    add_products(draft, products, json_object_get(item, "product_status"));
}
