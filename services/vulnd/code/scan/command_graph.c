#include "common/runtime/config.h"
#include "services/vulnd/code/graph.h"
#include "services/vulnd/code/scan/commands.h"
#include "services/vulnd/code/scan/project.h"

enum { FORMAT_DOT = 1, FORMAT_JSON };

typedef struct {
    code_selection selection;
    char *format_name, *function;
    gboolean statements_only;
} graph_options;

static void print_quoted(const char *text)
{
    g_autofree char *printable = command_printable(text);
    putchar('"');
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            putchar('\\');
        if (*at == '&')
            fputs("&amp;", stdout);
        else
            putchar(*at);
    }
    putchar('"');
}

static void print_dot(const code_graph *graph)
{
    static const char *const shapes[] = {"oval", "oval", "oval", "box", "diamond", "cds", "plain"};
    static const char *const styles[] = {"color=gray, constraint=false", "color=black, weight=8",
                                         "color=blue, fontcolor=blue, style=dashed",
                                         "color=red, fontcolor=red, style=dotted",
                                         "color=darkgreen"};
    fputs("digraph ", stdout);
    print_quoted(graph->function->name);
    puts(" {\n  node [fontname=monospace];");
    for (guint i = 0; i < graph->vertices->len; i++) {
        const code_vertex *vertex = &g_array_index(graph->vertices, code_vertex, i);
        printf("  %u [kind=%s, line=%u, shape=%s, label=", i, vertex->label, vertex->first_line,
               shapes[vertex->kind]);
        print_quoted(vertex->text);
        puts("];");
    }
    for (guint i = 0; i < graph->edges->len; i++) {
        const code_edge *edge = &g_array_index(graph->edges, code_edge, i);
        printf("  %u -> %u [kind=%s, %s, label=", edge->from, edge->to,
               code_edge_kind_name(edge->kind), styles[edge->kind]);
        print_quoted(edge->label ? edge->label : "");
        puts("];");
    }
    puts("}");
}

static void print_json(const code_graph *graph)
{
    const code_function *function = graph->function;
    json_t *nodes = json_array(), *edges = json_array();
    for (guint i = 0; i < graph->vertices->len; i++) {
        const code_vertex *vertex = &g_array_index(graph->vertices, code_vertex, i);
        json_array_append_new(nodes, json_pack("{s:i, s:s, s:s, s:i, s:i}", "id", (int)i, "kind",
                                               vertex->label, "code", vertex->text, "line",
                                               (int)vertex->first_line, "last_line",
                                               (int)vertex->last_line));
    }
    for (guint i = 0; i < graph->edges->len; i++) {
        const code_edge *edge = &g_array_index(graph->edges, code_edge, i);
        json_array_append_new(
            edges, json_pack("{s:s, s:i, s:i, s:s*}", "kind", code_edge_kind_name(edge->kind),
                             "from", (int)edge->from, "to", (int)edge->to, "label", edge->label));
    }
    g_autofree char *path = g_utf8_make_valid(function->unit->path, -1);
    command_print_json(json_pack("{s:s, s:s, s:s, s:i, s:b, s:o, s:o}", "format",
                                 "ferrule-code-graph/1", "path", path, "function", function->name,
                                 "line", (int)function->first_line, "partial", function->partial,
                                 "nodes", nodes, "edges", edges));
}

static size_t print_unit(const code_unit *unit, const graph_options *options, uint32_t format)
{
    size_t printed = 0;
    for (guint i = 0; i < unit->functions->len; i++) {
        const code_function *function = unit->functions->pdata[i];
        if (options->function && !g_str_equal(options->function, function->name))
            continue;
        g_autoptr(code_graph) graph = code_graph_new(function, !options->statements_only);
        (format == FORMAT_DOT ? print_dot : print_json)(graph);
        printed++;
    }
    for (guint i = 0; i < unit->gaps->len && (printed || !options->function); i++) {
        const code_gap *gap = &g_array_index(unit->gaps, code_gap, i);
        g_autofree char *note = g_strdup_printf("%s:%u-%u: skipped: %s", unit->path,
                                                gap->first_line, gap->last_line, gap->reason);
        g_autofree char *printable = command_printable(note);
        fprintf(stderr, "%s\n", printable);
    }
    return printed;
}

static bool export(command_line *line, void *context, ferrule_error *error)
{
    static const char *const formats[] = {"dot", "json", NULL};
    const graph_options *options = context;
    uint32_t format = line->json ? FORMAT_JSON : FORMAT_DOT;
    g_autoptr(code_plan) plan = code_plan_new();
    if ((options->format_name &&
         !config_read_choice(formats, "--format", options->format_name, &format, error)) ||
        !code_plan_select(plan, &options->selection, line->operands, error))
        return false;
    g_autoptr(code_project) project = code_project_parse(plan, PROJECT_PLAIN);
    g_autoptr(GPtrArray) units = code_project_units(project);
    size_t printed = 0;
    for (guint i = 0; i < units->len; i++)
        printed += print_unit(units->pdata[i], options, format);
    return printed ||
           error_set(error, FERRULE_INVALID,
                     "%s defines no function%s%s; check the name and any -D", line->operands[0],
                     options->function ? " " : "", options->function ? options->function : "");
}

int code_graph_command(int argc, char **argv)
{
    enum { OWN_OPTIONS = 3 };
    graph_options options = {0};
    GOptionEntry entries[OWN_OPTIONS + CODE_SELECTION_OPTIONS + 1] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &options.format_name, "dot (default) or json",
         "FORMAT"},
        {"function", 0, 0, G_OPTION_ARG_STRING, &options.function, "Only this function", "NAME"},
        {"statements", 0, 0, G_OPTION_ARG_NONE, &options.statements_only,
         "Leave out the syntax inside statements", NULL}};
    code_selection_options(&options.selection, entries + OWN_OPTIONS);
    const command_syntax syntax = {
        "ferrule code graph", "PATH...",
        "Exports each function's code property graph: syntax, control flow, data and control "
        "dependence, and calls.",
        "ferrule code graph parser.c --function parse --statements | dot -Tsvg > parse.svg",
        entries};
    return code_command_run(&syntax, argc, argv, export, &options);
}
