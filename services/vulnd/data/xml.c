#include "services/vulnd/data/xml.h"

#include <expat.h>

enum { XML_MAX_BYTES = 256 << 20, XML_MAX_DEPTH = 100, XML_MAX_ELEMENTS = 4 * 1000 * 1000 };

struct xml_tree {
    XML_Parser parser;
    GPtrArray *nodes;
    GStringChunk *strings;
    GString *text;
    xml_node document, *open;
    unsigned depth;
    const char *refusal;
};

static void refuse(xml_tree *tree, const char *refusal)
{
    tree->refusal = refusal;
    XML_StopParser(tree->parser, XML_FALSE);
}

/* Entities are declared there, and Expat lets them multiply a file's size by 100. */
static void on_doctype(void *tree, G_GNUC_UNUSED const char *name, G_GNUC_UNUSED const char *system,
                       G_GNUC_UNUSED const char *public_id, int has_declarations)
{
    if (has_declarations)
        refuse(tree, "its DOCTYPE holds declarations; remove them");
}

static void on_start(void *context, const char *name, const char **attributes)
{
    xml_tree *tree = context;
    size_t count = g_strv_length((char **)attributes);
    xml_node *node = g_malloc0(sizeof *node + (count + 1) * sizeof(char *)), *parent = tree->open;
    const char *colon = strchr(name, ':');
    node->name = g_string_chunk_insert_const(tree->strings, colon ? colon + 1 : name);
    node->attributes = (const char **)(node + 1);
    for (size_t index = 0; index < count; index++)
        node->attributes[index] = g_string_chunk_insert(tree->strings, attributes[index]);
    node->parent = parent;
    node->text_start = tree->text->len;
    *(parent->last ? &parent->last->next : &parent->first) = node;
    tree->open = parent->last = node;
    g_ptr_array_add(tree->nodes, node);
    if (++tree->depth > XML_MAX_DEPTH)
        refuse(tree, "elements nest over 100 deep; give the XML file as it was made");
    if (tree->nodes->len > XML_MAX_ELEMENTS)
        refuse(tree, "there are over 4 million elements; split the file");
}

static void on_text(void *context, const char *text, int size)
{
    GString *all = ((xml_tree *)context)->text;
    for (int index = 0; index < size; index++) {
        bool is_space = g_ascii_isspace(text[index]);
        if (!is_space || (all->len && all->str[all->len - 1] != ' '))
            g_string_append_c(all, is_space ? ' ' : text[index]);
    }
}

static void on_end(void *context, G_GNUC_UNUSED const char *name)
{
    xml_tree *tree = context;
    tree->open->text_end = tree->text->len;
    tree->open = tree->open->parent;
    tree->depth--;
    on_text(tree, " ", 1);
}

xml_tree *xml_parse(bytes content, const char *name, ferrule_error *error)
{
    if (content.size > XML_MAX_BYTES) {
        error_format(error, FERRULE_INVALID, "%s is over the limit of %d MiB for XML; split it",
                     name, XML_MAX_BYTES >> 20);
        return NULL;
    }
    g_autoptr(xml_tree) tree = g_new0(xml_tree, 1);
    tree->parser = XML_ParserCreate(NULL);
    tree->nodes = g_ptr_array_new_with_free_func(g_free);
    tree->strings = g_string_chunk_new(1 << 16);
    tree->text = g_string_new(NULL);
    tree->open = &tree->document;
    XML_SetUserData(tree->parser, tree);
    XML_SetElementHandler(tree->parser, on_start, on_end);
    XML_SetCharacterDataHandler(tree->parser, on_text);
    XML_SetStartDoctypeDeclHandler(tree->parser, on_doctype);
    if (XML_Parse(tree->parser, (const char *)content.data, (int)content.size, XML_TRUE))
        return g_steal_pointer(&tree);
    error_format(error, FERRULE_INVALID, "%s, line %lu: %s%s", name,
                 XML_GetCurrentLineNumber(tree->parser),
                 tree->refusal ? tree->refusal : XML_ErrorString(XML_GetErrorCode(tree->parser)),
                 tree->refusal ? "" : "; give the whole XML file as it was made");
    return NULL;
}

void xml_free(xml_tree *tree)
{
    if (!tree)
        return;
    g_string_free(tree->text, TRUE);
    g_string_chunk_free(tree->strings);
    g_ptr_array_unref(tree->nodes);
    XML_ParserFree(tree->parser);
    g_free(tree);
}

const xml_node *xml_root(const xml_tree *tree)
{
    return tree->document.first;
}

static const xml_node *first_named(const xml_node *node, const char *name)
{
    while (node && strcmp(node->name, name) != 0)
        node = node->next;
    return node;
}

const xml_node *xml_child(const xml_node *parent, const char *name)
{
    return parent ? first_named(parent->first, name) : NULL;
}

const xml_node *xml_sibling(const xml_node *node)
{
    return node ? first_named(node->next, node->name) : NULL;
}

const char *xml_attribute(const xml_node *node, const char *name)
{
    for (size_t index = 0; node && node->attributes[index]; index += 2)
        if (strcmp(node->attributes[index], name) == 0)
            return node->attributes[index + 1];
    return "";
}

bool xml_attribute_is(const xml_node *node, const char *name, const char *expected)
{
    return strcmp(xml_attribute(node, name), expected) == 0;
}

const char *xml_text(xml_tree *tree, const xml_node *node)
{
    if (!node)
        return "";
    return g_strstrip(g_string_chunk_insert_len(tree->strings, tree->text->str + node->text_start,
                                                (gssize)(node->text_end - node->text_start)));
}
