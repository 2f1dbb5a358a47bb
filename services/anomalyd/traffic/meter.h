/* Tells a flood from a burst, for any quantity that arrives over time. */
#ifndef TRAFFIC_METER_H
#define TRAFFIC_METER_H

#include <stdbool.h>
#include <stdint.h>

#define SECOND_US INT64_C(1000000)

enum { METER_FLOODING = 3 }; /* strikes */

/* Starts as zeros. */
typedef struct {
    double usual;     /* in a second that has any traffic */
    uint32_t seconds; /* that `usual` rests on */
    uint32_t strikes; /* 0 while calm */
    double limit;     /* in this second */
    double this_second, last_second, level, since_first_strike;
    int64_t second_us, added_us, first_strike_us, strike_us;
    uint64_t incident; /* for its owner */
} meter;

typedef struct {
    double amount;
    double floor; /* no rate under this is a flood */
    bool excused; /* it counts toward what is usual, and not toward a flood */
    bool frozen;  /* learn nothing now */
} meter_input;

/* True if this amount overflowed a meter that is flooding. */
bool meter_add(meter *gauge, int64_t now_us, meter_input input);

/* The amount in a second, since the first strike. */
double meter_rate(const meter *gauge);

/* Makes the present rate the usual one. */
void meter_accept(meter *gauge);

#endif
