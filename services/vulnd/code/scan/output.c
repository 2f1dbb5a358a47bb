#include "services/vulnd/code/scan/output.h"

#include "common/runtime/command.h"
#include "services/vulnd/code/scan/sift.h"

char *code_output(const code_results *results, code_format format, const char *root)
{
    if (format == FORMAT_TEXT || format == FORMAT_HTML)
        return format == FORMAT_TEXT ? output_text(results) : output_html(results);
    g_autoptr(json_t) report =
        format == FORMAT_SARIF ? output_sarif(results, root) : output_json(results);
    g_autofree char *line = json_dumps(report, JSON_COMPACT);
    return g_strconcat(line, "\n", NULL);
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

char *output_summary(const code_results *results)
{
    size_t open = code_count_open(results, CONFIDENCE_LOW), suppressed = 0;
    for (guint i = 0; i < results->findings->len; i++)
        suppressed += ((code_finding *)results->findings->pdata[i])->suppression != NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%zu finding%s in %zu file%s (%zu line%s, %zu function%s)", open,
                    plural(open), results->files, plural(results->files), results->lines,
                    plural(results->lines), results->functions, plural(results->functions));
    const struct {
        size_t count;
        const char *label;
    } others[] = {{suppressed, "suppressed"},
                  {results->findings->len - open - suppressed, "in the baseline"},
                  {results->undetermined->len, "undetermined"},
                  {results->skipped->len, "skipped"}};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        if (others[i].count)
            g_string_append_printf(text, "; %zu %s", others[i].count, others[i].label);
    }
    return g_string_free(text, FALSE);
}

char *output_lines(const code_omission *omission)
{
    if (!omission->first_line)
        return g_strdup(omission->path);
    if (omission->first_line == omission->last_line)
        return g_strdup_printf("%s:%u", omission->path, omission->first_line);
    return g_strdup_printf("%s:%u-%u", omission->path, omission->first_line, omission->last_line);
}

G_GNUC_PRINTF(2, 3) static void add_line(GString *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = command_printable(line);
    g_string_append_c(g_string_append(text, printable), '\n');
}

static void add_finding(GString *text, const code_finding *finding)
{
    g_autofree char *cwe = finding->cwe ? g_strdup_printf(", CWE-%u", finding->cwe) : g_strdup("");
    add_line(text, "%s:%u: %s [%s%s, %s confidence]", finding->path, finding->line,
             finding->message, finding->rule, cwe, code_confidence_name(finding->confidence));
    add_line(text, "%6u | %s", finding->line, finding->excerpt);
    for (guint i = 0; i < finding->steps->len; i++) {
        const code_step *step = &g_array_index(finding->steps, code_step, i);
        if (g_str_equal(step->path, finding->path))
            add_line(text, "    line %u: %s", step->line, step->note);
        else
            add_line(text, "    %s:%u: %s", step->path, step->line, step->note);
    }
    if (finding->review)
        add_line(text, "    review: %s", finding->review);
    add_line(text, "    fix: %s", finding->hint);
    g_string_append_c(text, '\n');
}

static void add_omissions(GString *text, const GArray *omissions, const char *label)
{
    for (guint i = 0; i < omissions->len; i++) {
        const code_omission *one = &g_array_index(omissions, code_omission, i);
        g_autofree char *lines = output_lines(one);
        add_line(text, "%s: %s: %s%s%s", lines, label, one->function ? one->function : "",
                 one->function ? ": " : "", one->reason);
    }
    if (omissions->len)
        g_string_append_c(text, '\n');
}

char *output_text(const code_results *results)
{
    GString *text = g_string_new(NULL);
    add_omissions(text, results->skipped, "skipped");
    add_omissions(text, results->undetermined, "undetermined");
    for (guint i = 0; i < results->findings->len; i++) {
        if (code_finding_is_open(results->findings->pdata[i]))
            add_finding(text, results->findings->pdata[i]);
    }
    g_autofree char *summary = output_summary(results);
    add_line(text, "%s", summary);
    return g_string_free(text, FALSE);
}
