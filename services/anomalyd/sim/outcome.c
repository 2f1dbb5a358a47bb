#include "services/anomalyd/sim/outcome.h"

#include <math.h>

#include "common/io/report/report.h"

static const char *const delay_names[DELAY_KINDS] = {"acknowledgement", "delivery"};

static double seconds_of(int64_t time_us)
{
    return (double)time_us / G_USEC_PER_SEC;
}

static json_t *milliseconds(double time_us)
{
    return json_real(round(time_us) / 1000);
}

static json_t *describe_delays(const sim_figures *figures)
{
    json_t *all = json_object();
    for (delay_kind kind = 0; kind < DELAY_KINDS; kind++) {
        const delay_sum *sum = &figures->delays[kind];
        if (sum->count)
            json_object_set_new(
                all, delay_names[kind],
                json_pack("{so so so so}", "mean", milliseconds(sum->sum_us / (double)sum->count),
                          "median", milliseconds(sim_figures_percentile_us(figures, kind, 0.5)),
                          "p99", milliseconds(sim_figures_percentile_us(figures, kind, 0.99)),
                          "most", milliseconds(sum->longest_us)));
    }
    return all;
}

static json_t *describe_channels(const sim_fleet *fleet)
{
    json_t *all = json_array();
    for (size_t i = 0; i < fleet->count; i++) {
        const sim_seat *seat = fleet->clients[i].seat;
        if (!seat->receiver)
            continue;
        g_autofree char *decoded = covert_decoded(seat->receiver);
        json_array_append_new(all, json_pack("{ss ss s[ss] ss ss sI}", "name", seat->part->name,
                                             "label", sim_part_label(seat->part), "topics",
                                             seat->receiver->topics[0], seat->receiver->topics[1],
                                             "message", seat->part->message, "decoded", decoded,
                                             "bits", (json_int_t)seat->receiver->bits));
    }
    return all;
}

static int64_t run_length_us(const sim_fleet *fleet)
{
    return CLAMP(fleet->now_us - fleet->start_us, 0, fleet->scenario->duration_us);
}

json_t *sim_outcome(const sim_fleet *fleet, const char *broker)
{
    const sim_figures *figures = &fleet->figures;
    int64_t start_us = MIN(fleet->start_us, fleet->now_us);
    return json_pack(
        "{ss ss? sI sI sf sI sI sI sI sI sI sb sI sI so so}", "format", "ferrule-sim/1", "broker",
        broker, "seed", (json_int_t)fleet->scenario->seed, "started_ms",
        (json_int_t)start_us / 1000, "seconds", seconds_of(run_length_us(fleet)), "clients",
        (json_int_t)figures->clients, "lost_clients", (json_int_t)figures->lost_clients,
        "published", (json_int_t)figures->published, "acknowledged",
        (json_int_t)figures->acknowledged, "delivered", (json_int_t)figures->delivered, "skipped",
        (json_int_t)figures->skipped, "complete", sim_schedule_peek(fleet->schedule) == INT64_MAX,
        "packets", (json_int_t)figures->packets, "bytes", (json_int_t)figures->bytes, "latency_ms",
        broker ? describe_delays(figures) : json_object(), "channels", describe_channels(fleet));
}

static double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

#define SAY(sentences, ...) g_ptr_array_add(sentences, g_strdup_printf(__VA_ARGS__))

char **sim_outcome_sentences(const json_t *outcome)
{
    GPtrArray *said = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    const char *broker = text_in(outcome, "broker");
    SAY(said, "%.0f clients published %.0f messages in %g s, %s%s, with seed %.0f.",
        number_in(outcome, "clients"), number_in(outcome, "published"),
        number_in(outcome, "seconds"), broker ? "to " : "offline", broker ? broker : "",
        number_in(outcome, "seed"));
    SAY(said, "%.0f were acknowledged (QoS 0 never is), and subscribers got %.0f.",
        number_in(outcome, "acknowledged"), number_in(outcome, "delivered"));
    if (number_in(outcome, "skipped") > 0 || number_in(outcome, "lost_clients") > 0)
        SAY(said, "The broker did not keep up: %.0f messages were skipped, and %.0f clients lost.",
            number_in(outcome, "skipped"), number_in(outcome, "lost_clients"));
    if (!json_is_true(json_object_get(outcome, "complete")))
        SAY(said, "The run ended with messages still to send: it was stopped, or fell behind.");
    for (delay_kind kind = 0; kind < DELAY_KINDS; kind++) {
        const json_t *delay =
            json_object_get(json_object_get(outcome, "latency_ms"), delay_names[kind]);
        if (delay)
            SAY(said, "Time to %s: median %g ms, 99th percentile %g ms, most %g ms.",
                delay_names[kind], number_in(delay, "median"), number_in(delay, "p99"),
                number_in(delay, "most"));
    }
    const json_t *channels = json_object_get(outcome, "channels");
    for (size_t i = 0; i < json_array_size(channels); i++) {
        const json_t *channel = json_array_get(channels, i);
        SAY(said, "The receiver of %s (%s) got %.0f bits, and read \"%s\".",
            text_in(channel, "name"), text_in(channel, "label"), number_in(channel, "bits"),
            text_in(channel, "decoded"));
    }
    return (char **)g_ptr_array_free(said, FALSE);
}

/* The lines of one plot. Each has a value for each bin. */
typedef struct {
    size_t bins, count;
    double *x;
    plot_line lines[FIGURES_MAX_ATTACKS + 1];
    plot_span floods[FIGURES_MAX_ATTACKS];
    size_t flood_count;
} canvas;

static double *add_line(canvas *plot, const char *name)
{
    double *y = g_new(double, plot->bins);
    plot->lines[plot->count++] = (plot_line){name, plot->x, y, plot->bins};
    return y;
}

static void draw(report *page, canvas *plot, const char *title)
{
    report_line_plot(page, &(line_plot){.title = title,
                                        .x_label = "seconds",
                                        .lines = plot->lines,
                                        .line_count = plot->count,
                                        .spans = plot->floods,
                                        .span_count = plot->flood_count});
    while (plot->count)
        g_free((double *)plot->lines[--plot->count].y);
}

static void plot_throughput(report *page, canvas *plot, const sim_figures *figures)
{
    const figures_bin *bins = &g_array_index(figures->bins, figures_bin, 0);
    double width = seconds_of(figures->bin_us), *y = add_line(plot, NULL);
    for (size_t b = 0; b < plot->bins; b++)
        y[b] = (double)bins[b].packets / width;
    draw(page, plot, "MQTT packets a second");
    for (size_t line = 0; line <= figures->attack_count; line++) {
        y = add_line(plot, line ? figures->attacks[line - 1]->name : "all traffic");
        for (size_t b = 0; b < plot->bins; b++)
            y[b] = (double)(line ? bins[b].attack_bytes[line - 1] : bins[b].bytes) * 8e-3 / width;
    }
    draw(page, plot, "kbit/s, with 54 bytes of headers for each packet");
}

/* Bins with no message are left out, so that a slow sensor's points are joined. */
static void plot_delay(report *page, canvas *plot, const sim_figures *figures, delay_kind kind)
{
    double *mean = add_line(plot, "mean"), *longest = add_line(plot, "longest");
    g_autofree double *x = g_new(double, plot->bins);
    size_t count = 0;
    for (size_t b = 0; b < plot->bins; b++) {
        const delay_sum *sum = &g_array_index(figures->bins, figures_bin, b).delays[kind];
        if (!sum->count)
            continue;
        x[count] = plot->x[b];
        mean[count] = sum->sum_us / (double)sum->count / 1000;
        longest[count++] = sum->longest_us / 1000;
    }
    for (size_t line = 0; line < plot->count; line++) {
        plot->lines[line].x = x;
        plot->lines[line].count = count;
    }
    g_autofree char *title =
        g_strdup_printf("Milliseconds to %s, by when the message was due", delay_names[kind]);
    draw(page, plot, title);
}

static void list_attacks(report *page, const sim_scenario *scenario)
{
    g_autoptr(grid) table = grid_new("name|label|devices|topic|QoS|interval (s)|from (s)|to (s)");
    for (guint i = 0; i < scenario->parts->len; i++) {
        const sim_part *part = &g_array_index(scenario->parts, sim_part, i);
        if (part->role != ROLE_FLOOD && part->role != ROLE_COVERT)
            continue;
        grid_add_row(table, part->name, sim_part_label(part), NULL);
        grid_add(table, "%u", part->count);
        grid_add(table, "%s", part->topic);
        grid_add(table, "%u", part->qos);
        grid_add(table, "%g", part->interval_us / G_USEC_PER_SEC);
        grid_add(table, "%g", seconds_of(part->start_us));
        grid_add(table, "%g", seconds_of(MIN(part->end_us, scenario->duration_us)));
    }
    if (grid_rows(table) > 1) {
        report_heading(page, "Attacks");
        report_table(page, table);
    }
}

bool sim_outcome_save_report(const sim_fleet *fleet, const json_t *outcome, const char *title,
                             const char *path, ferrule_error *error)
{
    const sim_figures *figures = &fleet->figures;
    g_autoptr(report) page = report_new(title);
    g_auto(GStrv) sentences = sim_outcome_sentences(outcome);
    for (char **sentence = sentences; *sentence; sentence++)
        report_paragraph(page, "%s", *sentence);
    list_attacks(page, fleet->scenario);

    canvas plot = {.bins = (size_t)MAX(run_length_us(fleet) / figures->bin_us, 1)};
    g_autofree double *x = plot.x = g_new(double, plot.bins);
    for (size_t b = 0; b < plot.bins; b++)
        x[b] = ((double)b + 0.5) * seconds_of(figures->bin_us);
    for (size_t i = 0; i < figures->attack_count; i++) {
        const sim_part *part = figures->attacks[i];
        if (part->role == ROLE_FLOOD)
            plot.floods[plot.flood_count++] =
                (plot_span){seconds_of(part->start_us), seconds_of(part->end_us), part->name};
    }
    report_heading(page, "Throughput");
    plot_throughput(page, &plot, figures);
    report_heading(page, "Latency");
    const json_t *delays = json_object_get(outcome, "latency_ms");
    if (json_object_size(delays) == 0)
        report_paragraph(page, "None was measured. That needs a real broker, and either a "
                               "subscriber or a QoS above 0.");
    for (delay_kind kind = 0; kind < DELAY_KINDS; kind++)
        if (json_object_get(delays, delay_names[kind]))
            plot_delay(page, &plot, figures, kind);
    return report_save(page, path, error);
}
