#include "services/anomalyd/sim/figures.h"

#include <math.h>

enum { MAX_BINS = 600, CLASSES_PER_DOUBLING = 12, FRAME_HEADERS = 54 };

void sim_figures_init(sim_figures *figures, const sim_scenario *scenario)
{
    int64_t seconds = scenario->duration_us / G_USEC_PER_SEC;
    *figures = (sim_figures){.bin_us = seconds < 20 ? G_USEC_PER_SEC / 4
                                                    : (seconds / MAX_BINS + 1) * G_USEC_PER_SEC,
                             .bins = g_array_new(FALSE, TRUE, sizeof(figures_bin))};
    g_array_set_size(figures->bins, (guint)((scenario->duration_us - 1) / figures->bin_us + 1));
    for (guint i = 0; i < scenario->parts->len && figures->attack_count < FIGURES_MAX_ATTACKS;
         i++) {
        const sim_part *part = &g_array_index(scenario->parts, sim_part, i);
        if (part->role == ROLE_FLOOD || part->role == ROLE_COVERT)
            figures->attacks[figures->attack_count++] = part;
    }
}

void sim_figures_clear(sim_figures *figures)
{
    g_array_unref(figures->bins);
}

/* NULL while the clients connect, and while the last answers are awaited. */
static figures_bin *bin_at(const sim_figures *figures, int64_t time_us)
{
    int64_t index = time_us / figures->bin_us;
    return time_us >= 0 && index < figures->bins->len
               ? &g_array_index(figures->bins, figures_bin, index)
               : NULL;
}

void sim_figures_packet(sim_figures *figures, const sim_part *part, size_t size, int64_t time_us)
{
    figures_bin *bin = bin_at(figures, time_us);
    figures->packets++;
    figures->bytes += size;
    if (!bin)
        return;
    bin->packets++;
    bin->bytes += size + FRAME_HEADERS;
    for (size_t i = 0; i < figures->attack_count; i++)
        if (figures->attacks[i] == part)
            bin->attack_bytes[i] += size + FRAME_HEADERS;
}

static void add_delay(delay_sum *sum, double delay_us)
{
    sum->count++;
    sum->sum_us += delay_us;
    sum->longest_us = MAX(sum->longest_us, delay_us);
}

void sim_figures_delay(sim_figures *figures, delay_kind kind, int64_t due_us, int64_t now_us)
{
    double delay_us = (double)MAX(now_us - due_us, 1);
    figures_bin *bin = bin_at(figures, due_us);
    add_delay(&figures->delays[kind], delay_us);
    if (bin)
        add_delay(&bin->delays[kind], delay_us);
    size_t class = (size_t)(log2(delay_us) * CLASSES_PER_DOUBLING);
    figures->delay_classes[kind][MIN(class, DELAY_CLASSES - 1)]++;
}

double sim_figures_percentile_us(const sim_figures *figures, delay_kind kind, double share)
{
    const delay_sum *all = &figures->delays[kind];
    double left = share * (double)all->count;
    for (size_t class = 0; all->count && class < DELAY_CLASSES; class ++)
        if ((left -= (double)figures->delay_classes[kind][class]) <= 0)
            return MIN(exp2(((double)class + 0.5) / CLASSES_PER_DOUBLING), all->longest_us);
    return NAN;
}
