#include "common/runtime/metrics.h"

typedef struct {
    metric value;
    char *name;
    char *help;
} series;

static const int64_t bounds_ms[] = {1,  2,  3,  4,  5,   6,   7,    8,     9,
                                    10, 15, 20, 50, 100, 250, 1000, 10000, 60000};

struct histogram {
    series sum_us;
    metric counts[G_N_ELEMENTS(bounds_ms) + 1];
};

struct metrics {
    GPtrArray *histograms;
    GMutex lock;
    GTree *by_line; /* "name{labels}" -> series; sorted, so that a family stays together */
};

static void series_free(void *data)
{
    series *entry = data;
    g_free(entry->name);
    g_free(entry->help);
    g_free(entry);
}

static int compare_lines(const void *one, const void *other, void *context G_GNUC_UNUSED)
{
    return strcmp(one, other);
}

metrics *metrics_new(void)
{
    metrics *registry = g_new(metrics, 1);
    g_mutex_init(&registry->lock);
    registry->by_line = g_tree_new_full(compare_lines, NULL, g_free, series_free);
    registry->histograms = g_ptr_array_new_with_free_func(series_free);
    return registry;
}

void metrics_free(metrics *registry)
{
    g_ptr_array_unref(registry->histograms);
    g_tree_unref(registry->by_line);
    g_mutex_clear(&registry->lock);
    g_free(registry);
}

static void append_label(GString *line, bool first, const char *name, const char *value)
{
    g_autoptr(GString) escaped = g_string_new(value);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_replace(escaped, "\n", "\\n", 0);
    g_string_append_printf(line, "%c%s=\"%s\"", first ? '{' : ',', name, escaped->str);
}

metric *metrics_get(metrics *registry, const char *name, const char *help, ...)
{
    g_autoptr(GString) line = g_string_new(name);
    int labels = 0;
    va_list pairs;
    va_start(pairs, help);
    for (const char *label; (label = va_arg(pairs, const char *)); labels++)
        append_label(line, labels == 0, label, va_arg(pairs, const char *));
    va_end(pairs);
    if (labels)
        g_string_append_c(line, '}');

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&registry->lock);
    series *entry = g_tree_lookup(registry->by_line, line->str);
    if (!entry) {
        entry = g_new(series, 1);
        *entry = (series){.name = g_strdup(name), .help = g_strdup(help)};
        g_tree_insert(registry->by_line, g_strdup(line->str), entry);
    }
    return &entry->value;
}

histogram *metrics_add_histogram(metrics *registry, const char *name, const char *help)
{
    histogram *delays = g_new0(histogram, 1);
    delays->sum_us = (series){.name = g_strdup(name), .help = g_strdup(help)};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&registry->lock);
    g_ptr_array_add(registry->histograms, delays);
    return delays;
}

void histogram_observe(histogram *delays, int64_t microseconds)
{
    size_t bucket = 0;
    while (bucket < G_N_ELEMENTS(bounds_ms) && microseconds > bounds_ms[bucket] * 1000)
        bucket++;
    delays->counts[bucket]++;
    delays->sum_us.value += MAX(microseconds, 0);
}

static void render_histogram(void *data, void *text)
{
    const histogram *delays = data;
    const char *name = delays->sum_us.name;
    long long count = 0;
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s histogram\n", name, delays->sum_us.help,
                           name);
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_ms); i++)
        g_string_append_printf(text, "%s_bucket{le=\"%g\"} %lld\n", name,
                               (double)bounds_ms[i] / 1e3, count += delays->counts[i]);
    count += delays->counts[G_N_ELEMENTS(bounds_ms)];
    g_string_append_printf(text, "%s_bucket{le=\"+Inf\"} %lld\n%s_sum %f\n%s_count %lld\n", name,
                           count, name, (double)delays->sum_us.value / 1e6, name, count);
}

GString *metrics_render(metrics *registry)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&registry->lock);
    GString *text = g_string_new(NULL);
    const char *family = "";
    for (GTreeNode *at = g_tree_node_first(registry->by_line); at; at = g_tree_node_next(at)) {
        series *entry = g_tree_node_value(at);
        if (strcmp(entry->name, family) != 0) {
            family = entry->name;
            g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", family, entry->help,
                                   family,
                                   g_str_has_suffix(family, "_total") ? "counter" : "gauge");
        }
        g_string_append_printf(text, "%s %" G_GINT64_FORMAT "\n", (char *)g_tree_node_key(at),
                               (int64_t)entry->value);
    }
    g_ptr_array_foreach(registry->histograms, render_histogram, text);
    return text;
}

void metrics_describe(metrics *registry, pb_service_status *status)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&registry->lock);
    for (GTreeNode *at = g_tree_node_first(registry->by_line); at; at = g_tree_node_next(at)) {
        pb_figure *figure = pb_figure_new();
        message_set_text(&figure->name, g_tree_node_key(at));
        figure->value = ((series *)g_tree_node_value(at))->value;
        MESSAGE_APPEND(status, figures, figure);
    }
}
