/* The covert channels, both ends. A message goes out once, a bit to a publication, each byte's
 * highest bit first.
 *
 *   case     the first letter of the topic's last level is small for 1, and a capital for 0
 *   suffix   the topic ends in _1 or _0
 *   timing   after a first publication, each comes one interval later for 0, and 1.6 for 1 */
#ifndef SIM_COVERT_H
#define SIM_COVERT_H

#include "services/anomalyd/sim/scenario.h"

#define COVERT_LONG_GAP 1.6

bool covert_suits(sim_channel channel, const char *topic);

/* The topic that carries that bit. Free it with g_free. */
char *covert_topic(sim_channel channel, const char *topic, bool bit);

/* -1 past the end of the message. */
int covert_bit(const char *message, uint64_t index);

/* It knows only what sender and receiver would have agreed beforehand. */
typedef struct {
    sim_channel channel;
    char *topics[2];
    double interval_us;
    int64_t last_us;
    uint64_t heard, bits;
    GString *text; /* the last byte may be incomplete */
} covert_receiver;

covert_receiver *covert_receiver_new(sim_channel channel, const char *topic, double interval_us);
void covert_receiver_free(covert_receiver *receiver);
void covert_receive(covert_receiver *receiver, bytes topic, int64_t time_us);

/* The whole bytes so far, as valid UTF-8. Free it with g_free. */
char *covert_decoded(const covert_receiver *receiver);

#endif
