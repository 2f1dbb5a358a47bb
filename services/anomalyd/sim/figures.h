/* What a run measures, in all and over time. */
#ifndef SIM_FIGURES_H
#define SIM_FIGURES_H

#include "services/anomalyd/sim/scenario.h"

enum { FIGURES_MAX_ATTACKS = 6, DELAY_CLASSES = 512 };

typedef enum { DELAY_ACKNOWLEDGED, DELAY_DELIVERED, DELAY_KINDS } delay_kind;

typedef struct {
    uint64_t count;
    double sum_us, longest_us;
} delay_sum;

typedef struct {
    uint64_t packets, bytes;
    uint64_t attack_bytes[FIGURES_MAX_ATTACKS];
    delay_sum delays[DELAY_KINDS];
} figures_bin;

typedef struct {
    uint64_t published, acknowledged, delivered;
    uint64_t skipped; /* the broker was too far behind, the connection lost, or the key not there */
    uint64_t packets, bytes;
    uint64_t clients, lost_clients;
    delay_sum delays[DELAY_KINDS];
    uint64_t delay_classes[DELAY_KINDS][DELAY_CLASSES];

    const sim_part *attacks[FIGURES_MAX_ATTACKS]; /* the first few, for the plots */
    size_t attack_count;
    int64_t bin_us;
    GArray *bins; /* of figures_bin, from the start of the run */
} sim_figures;

void sim_figures_init(sim_figures *figures, const sim_scenario *scenario);
void sim_figures_clear(sim_figures *figures);

/* `part` is the one whose publisher sent or got it; or NULL. Times are from the run's start. */
void sim_figures_packet(sim_figures *figures, const sim_part *part, size_t size, int64_t time_us);

/* Counted at the time when the message was due, which is also where its delay starts. */
void sim_figures_delay(sim_figures *figures, delay_kind kind, int64_t due_us, int64_t now_us);

/* Within 3%. NaN if there is none. */
double sim_figures_percentile_us(const sim_figures *figures, delay_kind kind, double share);

#endif
