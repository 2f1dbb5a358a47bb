#include "services/malxd/cli/present.h"

#include <math.h>

#include "services/malxd/scan.h"

const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double number_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *value_text(char text[32], double value)
{
    if (value == floor(value) && fabs(value) < 1e15) {
        g_snprintf(text, 32, "%.0f", value);
        return text;
    }
    for (int digits = 1; digits <= 9; digits++) {
        g_snprintf(text, 32, "%.*g", digits, value);
        if ((float)g_ascii_strtod(text, NULL) == (float)value)
            break;
    }
    return text;
}

const char *percent_text(char text[32], double share)
{
    g_snprintf(text, 32, "%.*f%%", share > 0 && share < 0.01 ? 2 : 1, 100 * share);
    return isnan(share) ? "-" : text;
}

void present_paragraph(report *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (page)
        report_paragraph(page, "%s", text);
    else
        command_say("%s", text);
}

void present_table(report *page, const grid *cells)
{
    if (page)
        report_table(page, cells);
    else
        grid_print(cells, stdout);
}

json_t *present_with_path(const char *path, json_t *taken)
{
    g_autofree char *valid = g_utf8_make_valid(path, -1);
    json_t *named = json_pack("{ss}", "path", valid);
    json_object_update_new(named, taken);
    return named;
}

bool present_result(const command_line *line, json_t *result, const char *html, const char *title,
                    void (*present)(report *, const json_t *), ferrule_error *error)
{
    if (line->json)
        command_print_json(json_incref(result));
    else
        present(NULL, result);
    if (!html)
        return true;
    g_autoptr(report) page = report_new(title);
    present(page, result);
    return report_save(page, html, error);
}

static void present_drivers(report *page, const json_t *drivers)
{
    g_autoptr(grid) cells = grid_new("effect on the log-odds|what|value|feature");
    for (size_t index = 0; index < json_array_size(drivers); index++) {
        const json_t *driver = json_array_get(drivers, index);
        double effect = number_in(driver, "contribution");
        const json_t *given = json_object_get(driver, "value");
        const char *value = json_is_number(given) ? VALUE_TEXT(json_number_value(given))
                            : json_is_true(given) ? "yes"
                                                  : "no";
        grid_add(cells, "%+.2f", effect);
        grid_add_row(cells, text_in(driver, "words"), value, text_in(driver, "feature"), NULL);
        if (!page)
            command_say("    %+.2f  %s: %s", effect, text_in(driver, "words"), value);
    }
    if (page && json_array_size(drivers))
        report_table(page, cells);
}

static void present_caveats(report *page, const json_t *verdict)
{
    double rate = number_in(verdict, "false_alarm_rate");
    if (!isnan(rate))
        present_paragraph(page, "    %s of measured clean files reach this band",
                          PERCENT_TEXT(rate));
    else if (*text_in(verdict, "band") && !verdict_has(verdict, "band", score_bands[BAND_LOW].name))
        present_paragraph(page, "    how many clean files reach this band has not been measured");
    const json_t *notes = json_object_get(verdict, "notes");
    for (size_t index = 0; index < json_array_size(notes); index++)
        present_paragraph(page, "    %s", json_string_value(json_array_get(notes, index)));
}

void present_verdict(report *page, const json_t *verdict, bool with_drivers)
{
    const char *status = text_in(verdict, "status"), *reason = text_in(verdict, "reason");
    const char *label = strcmp(status, "not_pe") == 0 ? "not PE"
                        : *reason                     ? status
                                                      : text_in(verdict, "band");
    bool allowed = json_is_true(json_object_get(verdict, "allowed"));
    double score = number_in(verdict, "score");
    g_autofree char *figure = isnan(score) ? g_strdup("-") : g_strdup_printf("%.3f", score);
    g_autofree char *headline =
        g_strdup_printf("%5s  %-9s  %s%s%s", figure, allowed ? "allowed" : label,
                        text_in(verdict, "path"), *reason ? ": " : "", reason);
    if (page) {
        report_heading(page, headline);
        if (*text_in(verdict, "sha256"))
            report_paragraph(page, "SHA-256 %s", text_in(verdict, "sha256"));
    } else {
        command_say("%s", headline);
    }
    if (with_drivers) {
        present_caveats(page, verdict);
        present_drivers(page, json_object_get(verdict, "drivers"));
    }
}

static void draw_curve(report *page, const json_t *points)
{
    size_t count = json_array_size(points);
    g_autofree double *x = g_new(double, count), *y = g_new(double, count);
    for (size_t index = 0; index < count; index++) {
        x[index] = json_number_value(json_array_get(json_array_get(points, index), 0));
        y[index] = json_number_value(json_array_get(json_array_get(points, index), 1));
    }
    report_line_plot(page, &(line_plot){.title = "ROC: the share of malware detected",
                                        .x_label = "share of clean files flagged",
                                        .x_axis = AXIS_LOGARITHMIC,
                                        .lines = &(plot_line){NULL, x, y, count},
                                        .line_count = 1});
}

static void present_detection(report *page, const json_t *evaluation)
{
    present_paragraph(page, "AUC %.4f", number_in(evaluation, "auc"));
    const json_t *limits = json_object_get(evaluation, "detection");
    for (size_t index = 0; index < json_array_size(limits); index++) {
        const json_t *limit = json_array_get(limits, index);
        bool enough = json_is_true(json_object_get(limit, "enough_clean_rows"));
        present_paragraph(page, "At %g%% false positives, %s is detected, from a score of %.4f%s",
                          100 * number_in(limit, "false_positive_rate"),
                          PERCENT_TEXT(number_in(limit, "detected")), number_in(limit, "threshold"),
                          enough ? "" : " (too few clean rows to measure that rate)");
    }
    if (page)
        draw_curve(page, json_object_get(evaluation, "roc"));
}

void present_evaluation(report *page, const json_t *evaluation)
{
    bool trained = json_object_get(evaluation, "trained");
    if (trained)
        present_paragraph(page, "Trained on %.0f rows of %.0f features.",
                          number_in(evaluation, "trained"), number_in(evaluation, "features"));
    present_paragraph(page, "Measured on %.0f clean and %.0f malware rows%s.",
                      number_in(evaluation, "clean"), number_in(evaluation, "malware"),
                      trained ? " that were held out" : "");
    if (!isnan(number_in(evaluation, "auc")))
        present_detection(page, evaluation);
    g_autoptr(grid) cells = grid_new("band|from|clean files that reach it|malware that reaches it");
    for (size_t index = BAND_MODERATE; index < BAND_COUNT; index++) {
        const json_t *band = json_array_get(json_object_get(evaluation, "bands"), index);
        grid_add_row(cells, text_in(band, "band"), VALUE_TEXT(number_in(band, "from")),
                     PERCENT_TEXT(number_in(band, "false_alarm_rate")),
                     PERCENT_TEXT(number_in(band, "detected")), NULL);
    }
    present_table(page, cells);
}
