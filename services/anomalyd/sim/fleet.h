/* The clients of a run, as MQTT 3.1.1 with no I/O: they take bytes and the time, and leave bytes to
 * be sent. Every packet is measured and recorded on its way through. */
#ifndef SIM_FLEET_H
#define SIM_FLEET_H

#include <ferrule/member.h>

#include "common/sdk/core/mqtt_packet.h"
#include "services/anomalyd/sim/figures.h"
#include "services/anomalyd/sim/schedule.h"
#include "services/anomalyd/sim/tap.h"

enum { FLEET_WINDOW = 20 /* unacknowledged messages of a client, as Mosquitto allows */ };

typedef enum { CLIENT_UNOPENED, CLIENT_JOINING, CLIENT_READY, CLIENT_CLOSED } client_state;

typedef struct sim_fleet sim_fleet;

typedef struct {
    sim_fleet *fleet;
    const sim_seat *seat;
    ferrule_member *member; /* if it is there to fetch an identity's keys */
    client_state state;
    GByteArray *out, *in;
    bool is_pending; /* it is among the fleet's */
    tap_link link;
    uint16_t last_id;
    unsigned in_flight;
    struct {
        uint16_t id;
        int64_t due_us;
    } flights[FLEET_WINDOW];
    GQueue waiting; /* for room in the window */
} sim_client;

typedef struct sent_table sent_table;

struct sim_fleet {
    const sim_scenario *scenario;
    sim_schedule *schedule;
    sim_client *clients; /* the schedule's seats, and then one for each identity */
    size_t count, ready;
    GPtrArray *pending; /* clients with something to send */
    GPtrArray *key_seats;
    GHashTable *members; /* an identity's path -> its member */
    const char *username, *password;

    int64_t now_us;   /* since 1970; the caller keeps it up */
    int64_t start_us; /* of the scenario; INT64_MAX until it starts */
    size_t held_bytes;
    uint64_t outstanding; /* messages that wait, or are unacknowledged */
    GByteArray *scratch;
    sent_table *sent;
    sim_figures figures;
    sim_tap *tap; /* these two may be NULL */
    FILE *labels;
    ferrule_error failure; /* the run is to stop */
};

/* Borrows the scenario. */
MUST_CHECK sim_fleet *sim_fleet_new(const sim_scenario *scenario, ferrule_error *error);
void sim_fleet_free(sim_fleet *fleet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim_fleet, sim_fleet_free)

/* Whether every identity has its keys. Call it several times a second. */
bool sim_fleet_tend_keys(sim_fleet *fleet);

/* Publishes the schedule's next message. */
void sim_fleet_step(sim_fleet *fleet);

/* The next client with something in `out`, or NULL. */
sim_client *sim_fleet_take_pending(sim_fleet *fleet);

/* The next step in a publication's exchange, for either end; or 0. */
mqtt_type sim_acknowledgement_of(const mqtt_packet *packet);

void sim_client_open(sim_client *client);
void sim_client_ping(sim_client *client);

/* That much of `out` has been sent. */
void sim_client_sent(sim_client *client, size_t size);

/* False if the broker sent something that is not MQTT. */
MUST_CHECK bool sim_client_receive(sim_client *client, bytes data);

/* Unless the connection was lost, it leaves a DISCONNECT to send. */
void sim_client_close(sim_client *client, bool lost);

#endif
