#include "common/io/report/markup.h"
#include "services/vulnd/code/scan/output.h"
#include "services/vulnd/code/scan/sift.h"

static const char style[] =
    "<style>.finding{border-left:4px solid #999;padding:.1em 1em;margin:1.2em 0;background:#f8f9fb}"
    ".high{border-color:#d62839}.medium{border-color:#e69f00}"
    ".finding h3{font-size:15px;margin:.6em 0 0}.finding p,.finding ol{margin:.4em 0}"
    ".finding ol,.about{color:#4a5663;font-size:13px}"
    "code{font-size:13px;background:#e9edf1;padding:0 .25em}"
    "pre{background:#fff;border:1px solid #e4e8ec;padding:.5em;margin:.5em 0;white-space:pre-wrap}"
    "</style>\n";

G_GNUC_PRINTF(4, 5)
static void add(report *page, const char *before, const char *after, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    markup_text(page->html, before, text, after);
}

/* Messages put code between backticks. */
static void add_message(report *page, const char *message, const char *after)
{
    g_auto(GStrv) parts = g_strsplit(message, "`", -1);
    for (size_t i = 0; parts[i]; i++)
        markup_text(page->html, i % 2 ? "<code>" : "", parts[i], i % 2 ? "</code>" : "");
    g_string_append(page->html, after);
}

static void add_finding(report *page, const code_finding *finding)
{
    const char *confidence = code_confidence_name(finding->confidence);
    g_string_append_printf(page->html, "<div class=\"finding %s\">", confidence);
    add(page, "<h3>", "", "Line %u: ", finding->line);
    add_message(page, finding->message, "</h3>");
    g_autofree char *cwe = finding->cwe ? g_strdup_printf("CWE-%u, ", finding->cwe) : g_strdup("");
    add(page, "<p class=\"about\">", "</p>", "%s (%s%s), %s confidence%s%s", finding->title, cwe,
        finding->rule, confidence, finding->function ? ", in " : "",
        finding->function ? finding->function : "");
    markup_text(page->html, "<pre>", finding->excerpt, "</pre><ol>");
    for (guint i = 0; i < finding->steps->len; i++) {
        const code_step *step = &g_array_index(finding->steps, code_step, i);
        if (g_str_equal(step->path, finding->path))
            add(page, "<li>", "", "line %u: ", step->line);
        else
            add(page, "<li>", "", "%s:%u: ", step->path, step->line);
        add_message(page, step->note, "</li>");
    }
    g_string_append(page->html, "</ol>");
    markup_text(page->html, "<p><b>Review:</b> ", finding->review, "</p>");
    markup_text(page->html, "<p><b>Fix:</b> ", finding->hint, "</p></div>\n");
}

static void add_table(report *page, const char *heading, const grid *cells)
{
    if (grid_rows(cells) < 2)
        return;
    report_heading(page, heading);
    report_table(page, cells);
}

static void add_omissions(report *page, const char *heading, const GArray *omissions)
{
    g_autoptr(grid) cells = grid_new("where|why");
    for (guint i = 0; i < omissions->len; i++) {
        const code_omission *one = &g_array_index(omissions, code_omission, i);
        g_autofree char *lines = output_lines(one);
        grid_add(cells, "%s%s%s", lines, one->function ? ", " : "",
                 one->function ? one->function : "");
        grid_add(cells, "%s", one->reason);
    }
    add_table(page, heading, cells);
}

static void add_overview(report *page, const code_results *results)
{
    g_autoptr(GPtrArray) titles = g_ptr_array_new();
    g_autofree size_t *counts = g_new0(size_t, results->findings->len + 1);
    for (guint i = 0; i < results->findings->len; i++) {
        const code_finding *finding = results->findings->pdata[i];
        guint index = titles->len;
        if (!code_finding_is_open(finding))
            continue;
        if (!g_ptr_array_find_with_equal_func(titles, finding->title, g_str_equal, &index))
            g_ptr_array_add(titles, finding->title);
        counts[index]++;
    }
    g_autoptr(grid) cells = grid_new("kind|findings");
    for (guint i = 0; i < titles->len; i++) {
        grid_add(cells, "%s", (const char *)titles->pdata[i]);
        grid_add(cells, "%zu", counts[i]);
    }
    if (titles->len > 1)
        report_table(page, cells);
}

char *output_html(const code_results *results)
{
    g_autoptr(report) page = report_new("Source code scan");
    g_autoptr(grid) closed = grid_new("where|rule|finding|why it is not open");
    g_autofree char *summary = output_summary(results);
    g_string_append(page->html, style);
    report_paragraph(page, "%s.", summary);
    add_overview(page, results);
    const char *path = "";
    for (guint i = 0; i < results->findings->len; i++) {
        const code_finding *finding = results->findings->pdata[i];
        if (!code_finding_is_open(finding)) {
            grid_add(closed, "%s:%u", finding->path, finding->line);
            grid_add_row(closed, finding->rule, finding->message, NULL);
            grid_add(closed, "%s%s", finding->suppression ? "suppressed: " : "in the baseline",
                     finding->suppression ? finding->suppression : "");
            continue;
        }
        if (!g_str_equal(path, finding->path))
            report_heading(page, path = finding->path);
        add_finding(page, finding);
    }
    add_table(page, "Suppressed, or in the baseline", closed);
    add_omissions(page, "Undetermined", results->undetermined);
    add_omissions(page, "Skipped", results->skipped);
    return report_html(page);
}
