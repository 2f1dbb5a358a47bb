/* What fleet.c and client.c share. */
#ifndef SIM_FLEET_PRIVATE_H
#define SIM_FLEET_PRIVATE_H

#include "services/anomalyd/sim/fleet.h"

/* Negative before the start. */
static inline int64_t fleet_time(const sim_fleet *fleet)
{
    return fleet->now_us - fleet->start_us;
}

/* A message that has no part is a key request. */
void client_publish(sim_client *client, const sim_message *message);

/* `frame` is its number in the pcap. */
void fleet_note_published(sim_client *client, const sim_message *message, uint64_t frame);
void fleet_note_delivery(sim_client *client, const mqtt_packet *packet);

#endif
