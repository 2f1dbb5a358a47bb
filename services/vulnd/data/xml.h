/* A small XML tree on Expat. Names are without their prefix, and no entity is fetched. */
#ifndef DATA_XML_H
#define DATA_XML_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef struct xml_node {
    const char *name;
    const char **attributes; /* a name, its value, and so on up to NULL */
    struct xml_node *first, *last, *next, *parent;
    size_t text_start, text_end;
} xml_node;

typedef struct xml_tree xml_tree;

/* `name` stands for the content in messages. */
MUST_CHECK xml_tree *xml_parse(bytes content, const char *name, ferrule_error *error);
void xml_free(xml_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(xml_tree, xml_free)

const xml_node *xml_root(const xml_tree *tree);

/* These accept NULL for a node that is not there. */
const xml_node *xml_child(const xml_node *parent, const char *name);
const xml_node *xml_sibling(const xml_node *node);                 /* the next of the same name */
const char *xml_attribute(const xml_node *node, const char *name); /* or "" */
bool xml_attribute_is(const xml_node *node, const char *name, const char *expected);

/* All text within the node, with each run of white space as one space. The tree owns it. */
const char *xml_text(xml_tree *tree, const xml_node *node);

#define XML_EACH(item, parent, name)                                                               \
    for ((item) = xml_child(parent, name); (item); (item) = xml_sibling(item))

#endif
