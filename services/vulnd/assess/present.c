/* One walk over the assessment writes a page or plain text. A terminal gets shorter cells. */
#include "services/vulnd/assess/present.h"

#include "common/io/report/report.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/data/list.h"
#include "services/vulnd/data/sources.h"

enum { TERMINAL_CELL = 64, TERMINAL_LINE = 220, MOST_NAMES = 12 };

/* One of the two. */
typedef struct {
    report *page;
    FILE *text;
} canvas;

static void heading(canvas *out, const char *title)
{
    g_autofree char *shown = command_printable(title);
    if (out->page)
        report_heading(out->page, title);
    else
        fprintf(out->text, "\n== %s\n", shown);
}

G_GNUC_PRINTF(2, 3) static void say(canvas *out, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *line = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *shown = command_printable(line);
    if (out->page)
        report_paragraph(out->page, "%s", line);
    else
        fprintf(out->text, "%s\n", shown);
}

/* Nothing, if the table is empty. */
static void show(canvas *out, const char *caption, const grid *cells)
{
    if (grid_rows(cells) < 2)
        return;
    if (out->text)
        fputc('\n', out->text);
    say(out, "%s", caption);
    if (out->page)
        report_table(out->page, cells);
    else
        grid_print(cells, out->text);
}

static void add_long(const canvas *out, grid *cells, const char *text, glong terminal_width)
{
    bool is_cut = out->text && g_utf8_strlen(text, -1) > terminal_width;
    g_autofree char *part = is_cut ? g_utf8_substring(text, 0, terminal_width - 1) : NULL;
    grid_add(cells, "%s%s", is_cut ? part : text, is_cut ? "…" : "");
}

/* The strings of a list, or one field of each of its objects. */
static char *join(const json_t *owner, const char *key, const char *field)
{
    GString *all = g_string_new(NULL);
    const json_t *item;
    JSON_EACH (item, owner, key) {
        const char *text = field ? json_text(item, field) : json_string_value(item);
        if (item_index <= MOST_NAMES && text)
            list_append(all, ", ", item_index < MOST_NAMES ? text : "…");
    }
    return g_string_free(all, FALSE);
}

static size_t size_of(const json_t *owner, const char *key)
{
    return json_array_size(json_object_get(owner, key));
}

static char *title_of(const json_t *entry)
{
    GString *title = g_string_new(NULL);
    list_append(title, " ", json_text(entry, "vendor"));
    list_append(title, " ", json_text(entry, "model"));
    list_append(title, " ", title->len ? json_text(entry, "firmware") : "Unidentified device");
    return g_string_free(title, FALSE);
}

static char *count_exploited(const json_t *entry)
{
    return json_is_integer(json_object_get(entry, "exploited"))
               ? g_strdup_printf("%d", json_whole(entry, "exploited"))
               : g_strdup("not known");
}

static void add_cve(canvas *out, grid *cells, const json_t *cve)
{
    const json_t *evidence = json_object_get(cve, "evidence"),
                 *score = json_object_get(cve, "cvss");
    const json_t *predicted = json_object_get(cve, "predicted_cwe"),
                 *exploited = json_object_get(cve, "exploited");
    g_autofree char *cwes = join(cve, "cwes", NULL);
    g_autofree char *why =
        g_strdup_printf("%s: %s (%s)", json_text(evidence, "match"), json_text(evidence, "names"),
                        json_text(evidence, "source"));
    grid_add_row(cells, json_text(cve, "id"),
                 json_is_true(exploited)    ? "YES"
                 : json_is_false(exploited) ? ""
                                            : "?",
                 NULL);
    if (json_is_number(score))
        grid_add(cells, "%.1f", json_number_value(score));
    else
        grid_add(cells, "-");
    grid_add(cells, "%s%s", *cwes ? cwes : json_text(predicted, "id"),
             json_is_object(predicted) ? " (predicted)" : "");
    grid_add(cells, "%s%s%s", json_text(cve, "firmware"),
             *json_text(evidence, "versions") ? ": " : "", json_text(evidence, "versions"));
    if (out->page)
        grid_add(cells, "%s Evidence, by %s", json_text(cve, "description"), why);
    else
        add_long(out, cells, why, TERMINAL_CELL);
}

static void show_cves(canvas *out, const json_t *entry, const char *key, const char *caption)
{
    g_autoptr(grid) cells = grid_new("CVE|exploited|CVSS|weakness|this firmware");
    grid_add_column(cells, out->page ? "description" : "evidence");
    const json_t *cve;
    JSON_EACH (cve, entry, key)
        add_cve(out, cells, cve);
    show(out, caption, cells);
}

static void show_profile(canvas *out, const json_t *entry, const char *whose)
{
    const json_t *profile = json_object_get(json_object_get(entry, "profile"), whose), *row;
    g_autoptr(grid) cells = grid_new("weakness|name|CVEs|share");
    JSON_EACH (row, profile, "weaknesses") {
        grid_add(cells, "%s", json_text(row, "id"));
        add_long(out, cells, json_text(row, "name"), TERMINAL_CELL);
        grid_add(cells, "%d", json_whole(row, "cves"));
        grid_add(cells, "%.0f%%",
                 100.0 * json_whole(row, "cves") / MAX(json_whole(profile, "labelled"), 1));
    }
    g_autofree char *caption = g_strdup_printf(
        "Weaknesses that this %s has had, in its %d labelled CVEs, fixed or not:", whose,
        json_whole(profile, "labelled"));
    show(out, caption, cells);
}

static void show_prediction(canvas *out, const json_t *predicted)
{
    g_autoptr(grid) cells = grid_new("weakness|name|probability|from the words");
    const json_t *guess;
    JSON_EACH (guess, predicted, "cwes") {
        if (json_number_value(json_object_get(guess, "p")) < 0.01)
            break;
        g_autofree char *words = join(guess, "words", NULL);
        grid_add(cells, "%s", json_text(guess, "id"));
        add_long(out, cells, json_text(guess, "name"), TERMINAL_CELL);
        grid_add(cells, "%.2f", json_number_value(json_object_get(guess, "p")));
        grid_add(cells, "%s", words);
    }
    show(out,
         !json_text_is(predicted, "verdict", "class")
             ? "Predicted weaknesses. These are a model's guesses, not findings, and it is unsure "
               "of them:"
             : "Predicted weaknesses. These are a model's guesses, not findings:",
         cells);
}

static void add_origin(grid *cells, const json_t *threat, const json_t *item)
{
    const char *parent = json_text(item, "inherited_from");
    grid_add(cells, "%s (%s)%s%s", json_text(threat, "id"), json_text(threat, "basis"),
             *parent ? ", by its parent " : "", parent);
}

static void show_threats(canvas *out, const json_t *entry)
{
    g_autoptr(grid) patterns = grid_new("pattern|name|severity|likelihood|because of");
    g_autoptr(grid) classes = grid_new("because of|attack classes");
    g_autoptr(grid) mitigations = grid_new("against|what to do, or to ask the vendor for");
    const json_t *threat, *item;
    if (out->page)
        grid_add_column(patterns, "defence");
    JSON_EACH (threat, entry, "threats") {
        JSON_EACH (item, threat, "attack_patterns") {
            grid_add(patterns, "%s", json_text(item, "id"));
            add_long(out, patterns, json_text(item, "name"), TERMINAL_CELL);
            grid_add_row(patterns, json_text(item, "severity"), json_text(item, "likelihood"),
                         NULL);
            add_origin(patterns, threat, item);
            if (out->page)
                grid_add(patterns, "%s", json_text(item, "mitigation"));
        }
        g_autofree char *names = join(threat, "attack_classes", "name");
        add_origin(classes, threat, NULL);
        grid_add(classes, "%s", *names ? names : "not known");
        JSON_EACH (item, threat, "mitigations") {
            add_origin(mitigations, threat, item);
            add_long(out, mitigations, json_text(item, "text"), TERMINAL_LINE);
        }
    }
    show(out, "Attack patterns (CAPEC) that use these weaknesses:", patterns);
    show(out, "Their attack classes, in the order of the kill chain:", classes);
    show(out, "Mitigations (CWE):", mitigations);
}

/* "moxa edr 810, edr 805; acme edr 8": another vendor's may be the one that was meant. */
static char *list_similar(const json_t *entry)
{
    GString *all = g_string_new(NULL);
    const char *vendor = "";
    const json_t *product;
    JSON_EACH (product, entry, "similar_products") {
        bool is_same = json_text_is(product, "vendor", vendor);
        vendor = json_text(product, "vendor");
        list_append(all, "; ", is_same ? "" : vendor);
        list_append(all, is_same ? ", " : " ", json_text(product, "model"));
    }
    return g_string_free(all, FALSE);
}

static void show_verdict(canvas *out, const json_t *entry)
{
    g_autofree char *names = join(entry, "names", NULL), *similar = list_similar(entry);
    g_autofree char *exploited = count_exploited(entry);
    const json_t *action;
    if (*names)
        say(out, "Listed as: %s", names);
    if (*json_text(entry, "text"))
        say(out, "Described as: %s", json_text(entry, "text"));
    if (size_of(entry, "cves"))
        say(out, "Known CVEs: %zu. On CISA's exploited list: %s.", size_of(entry, "cves"),
            exploited);
    else
        say(out, "No evidence: the data holds no CVE for this device as given. That does not show "
                 "it to be secure.");
    if (json_whole(entry, "ruled_out"))
        say(out, "Left out, since they are for other versions: %d.",
            json_whole(entry, "ruled_out"));
    JSON_EACH (action, entry, "actions")
        say(out, "→ %s", json_is_string(action) ? json_string_value(action) : "");
    if (*similar)
        say(out, "Similarly named products, which are not counted: %s.", similar);
}

static void show_device(canvas *out, const json_t *entry)
{
    g_autofree char *title = title_of(entry);
    heading(out, title);
    show_verdict(out, entry);
    show_cves(out, entry, "cves", "Known CVEs:");
    show_cves(
        out, entry, "leads",
        "Leads to check. These name its family or a later version, or mention it in passing:");
    show_profile(out, entry, "model");
    show_profile(out, entry, "vendor");
    show_prediction(out, json_object_get(entry, "predicted"));
    show_threats(out, entry);
}

static void show_overview(canvas *out, const json_t *assessment)
{
    g_autoptr(grid) cells = grid_new("device|count|status|CVEs|exploited|listed as");
    const json_t *entry;
    JSON_EACH (entry, assessment, "devices") {
        g_autofree char *title = title_of(entry), *names = join(entry, "names", NULL);
        g_autofree char *exploited = count_exploited(entry);
        add_long(out, cells, title, TERMINAL_CELL);
        grid_add(cells, "%d", json_whole(entry, "count"));
        grid_add(cells, "%s", json_text(entry, "status"));
        grid_add(cells, "%zu", size_of(entry, "cves"));
        grid_add(cells, "%s", exploited);
        add_long(out, cells, names, TERMINAL_CELL);
    }
    g_autofree char *caption =
        g_strdup_printf("%d of %d have known CVEs.", json_whole(assessment, "with_cves"),
                        json_whole(assessment, "assessed"));
    heading(out, "Overview");
    show(out, caption, cells);
}

static void show_all(canvas *out, const json_t *assessment)
{
    const json_t *item;
    if (size_of(assessment, "devices") > 1)
        show_overview(out, assessment);
    JSON_EACH (item, assessment, "devices")
        show_device(out, item);
    heading(out, "Data");
    JSON_EACH (item, assessment, "gaps")
        say(out, "%s", json_is_string(item) ? json_string_value(item) : "");
    g_autoptr(grid) sources = sources_grid(json_object_get(assessment, "data"));
    show(out, "This report rests on:", sources);
}

char *present(const json_t *assessment, presentation form)
{
    if (form == PRESENT_HTML) {
        g_autoptr(report) page = report_new("Device assessment");
        show_all(&(canvas){.page = page}, assessment);
        return report_html(page);
    }
    char *text = NULL; /* GLib allocates with malloc too */
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (form == PRESENT_TEXT) {
        show_all(&(canvas){.text = stream}, assessment);
    } else {
        json_dumpf(assessment, stream, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(4));
        fputc('\n', stream);
    }
    fclose(stream);
    return text;
}
