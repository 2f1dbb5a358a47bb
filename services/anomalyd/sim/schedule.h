/* Turns a scenario into its clients, and its messages in order of time. Each device draws from a
 * generator of its own, so the same seed gives the same messages, and a row that is added at the
 * end changes no other. */
#ifndef SIM_SCHEDULE_H
#define SIM_SCHEDULE_H

#include "services/anomalyd/sim/covert.h"

typedef struct {
    char *filter;
    uint8_t qos;
} sim_filter;

/* One connection. Its id starts "sim-", so that it cannot take over a real device's session. */
typedef struct {
    char *id;
    const sim_part *part;
    GArray *filters;           /* of sim_filter */
    covert_receiver *receiver; /* if it is the far end of its part's channel */
} sim_seat;

/* Takes the id. */
sim_seat *sim_seat_new(char *id, const sim_part *part);
void sim_seat_free(sim_seat *seat);
void sim_seat_subscribe(sim_seat *seat, const char *filter, uint8_t qos);

/* It lasts until the next. */
typedef struct {
    int64_t time_us; /* from the start of the run */
    guint seat;
    const sim_part *part;
    const char *topic;
    bytes payload;
    uint8_t qos;
    int bit; /* that it carries, or -1 */
} sim_message;

typedef struct sim_schedule sim_schedule;

/* Borrows the scenario. */
MUST_CHECK sim_schedule *sim_schedule_new(const sim_scenario *scenario, ferrule_error *error);
void sim_schedule_free(sim_schedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim_schedule, sim_schedule_free)

/* Of sim_seat. */
GPtrArray *sim_schedule_seats(const sim_schedule *schedule);

/* The time of the next message; INT64_MAX if there is none. */
int64_t sim_schedule_peek(const sim_schedule *schedule);
void sim_schedule_next(sim_schedule *schedule, sim_message *message);

typedef struct {
    double messages, payload_bytes;
} sim_volume;

/* Roughly how much it will publish. */
sim_volume sim_scenario_volume(const sim_scenario *scenario);

#endif
