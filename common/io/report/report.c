#include "common/io/report/markup.h"

#include "common/runtime/command.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<style>\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:#1d2630;background:#fff;max-width:960px;"
    "margin:2em auto;padding:0 1em;overflow-wrap:break-word}\n"
    "h2{margin-top:1.8em;border-bottom:1px solid #d5dbe1}\n"
    ".table{overflow-x:auto;margin:1em 0}\n"
    "table{border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.25em .7em;border-bottom:1px solid #e4e8ec;text-align:left}\n"
    "th{background:#f3f5f7}.number,.heat td,.heat tr:first-child th{text-align:right}\n"
    "td.number,td.word{white-space:nowrap}.heat{font-size:12px}.heat th,.heat td{padding:.4em "
    ".45em}\n"
    "figure{margin:1em 0;break-inside:avoid}figcaption{font-weight:600}\n"
    ".compact{display:inline-block;vertical-align:top;width:470px;max-width:100%;"
    "overflow-x:auto}\n"
    "svg{display:block;width:100%;font-size:12px}text{fill:#4a5663}\n"
    ".rule{stroke:#e4e8ec}.span{fill:#d62839;fill-opacity:.22}\n"
    ".line{fill:none;stroke:currentColor;stroke-width:1.3;stroke-linejoin:round;"
    "stroke-linecap:round}.bar,circle{fill:currentColor}\n"
    ".key{font-size:13px;margin-right:1em;display:inline-block}\n"
    ".c0{color:#0072b2}.c1{color:#e69f00}.c2{color:#009e73}.c3{color:#cc79a7}\n"
    ".c4{color:#d55e00}.c5{color:#56b4e9}.c6{color:#333}.c7{color:#999}\n"
    "</style>\n";

void markup_text(GString *html, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    g_autofree char *printable = command_printable(text);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    g_string_append_printf(html, "%s%s%s", before, escaped, after);
}

void markup_figure(GString *html, const char *title, bool compact)
{
    g_string_append(html, compact ? "<figure class=\"compact\">" : "<figure>");
    markup_text(html, "<figcaption>", title, "</figcaption>\n");
}

void markup_legend(GString *html, size_t index, const char *name)
{
    g_autofree char *swatch = g_strdup_printf(
        "<span class=\"key\"><span class=\"c%zu\">&#9632;</span> ", index % MARKUP_COLOURS);
    markup_text(html, swatch, name, "</span>");
}

report *report_new(const char *title)
{
    report *page = g_new(report, 1);
    page->html = g_string_new(head);
    markup_text(page->html, "<title>", title, "</title></head>\n<body>\n");
    markup_text(page->html, "<h1>", title, "</h1>\n");
    return page;
}

void report_free(report *page)
{
    if (page)
        g_string_free(page->html, TRUE);
    g_free(page);
}

void report_heading(report *page, const char *text)
{
    markup_text(page->html, "<h2>", text, "</h2>\n");
}

void report_paragraph(report *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    markup_text(page->html, "<p>", text, "</p>\n");
}

/* Ends a cell's tag. A short word, such as CVE-2024-3273, is not broken at its hyphens. */
static const char *class_of(const grid *cells, size_t column, const char *text)
{
    enum { LONGEST_WORD = 20 };
    if (grid_is_numeric(cells, column))
        return " class=\"number\">";
    bool is_word = strchr(text, '-') && !strchr(text, ' ') && strlen(text) <= LONGEST_WORD;
    return is_word ? " class=\"word\">" : ">";
}

void report_table(report *page, const grid *cells)
{
    g_string_append(page->html, "<div class=\"table\"><table>\n");
    for (size_t row = 0; row < grid_rows(cells); row++) {
        g_string_append(page->html, "<tr>");
        for (size_t column = 0; column < grid_columns(cells); column++) {
            g_string_append(page->html, row == 0 ? "<th" : "<td");
            const char *text = grid_cell(cells, row, column);
            markup_text(page->html, class_of(cells, column, text), text,
                        row == 0 ? "</th>" : "</td>");
        }
        g_string_append(page->html, "</tr>\n");
    }
    g_string_append(page->html, "</table></div>\n");
}

char *report_html(const report *page)
{
    return g_strconcat(page->html->str, "</body></html>\n", NULL);
}

bool report_save(const report *page, const char *path, ferrule_error *error)
{
    g_autofree char *html = report_html(page);
    g_autoptr(GError) failure = NULL;
    if (!g_file_set_contents(path, html, -1, &failure))
        return error_set(error, FERRULE_INVALID, "cannot write the report %s: %s; check the folder",
                         path, failure->message);
    return true;
}
