/* A bucket leaks at the limit, which is a few times the usual rate. Each overflow is a strike, and
 * for a moment after one nothing counts, so a burst of any size is a single strike. Three strikes
 * in quick succession, with the mean rate over the limit, are a flood. That takes 0.8 s for a
 * torrent, and 1.7 s at twice the limit. Nothing is learnt between the first strike and calm. */
#include "services/anomalyd/traffic/meter.h"

#include <glib.h>

enum { TIMES_USUAL = 4, MEMORY_SECONDS = 600, PAUSE_US = 400 * 1000, CALM_US = 2500 * 1000 };

static const double DEPTH_SECONDS = 0.3;

static double seconds_between(int64_t from_us, int64_t to_us)
{
    return (double)(to_us - from_us) / SECOND_US;
}

static void end_second(meter *gauge, int64_t now_us, const meter_input *input)
{
    if (gauge->second_us && !gauge->strikes && !input->frozen) {
        gauge->seconds += gauge->seconds < MEMORY_SECONDS;
        gauge->usual += (MIN(gauge->this_second, gauge->limit) - gauge->usual) / gauge->seconds;
    }
    gauge->limit = MAX(input->floor, TIMES_USUAL * gauge->usual);
    gauge->last_second = gauge->this_second;
    gauge->this_second = 0;
    gauge->second_us = now_us;
}

static bool strike(meter *gauge, int64_t now_us)
{
    if (gauge->strikes == 0) {
        gauge->first_strike_us = now_us;
        gauge->since_first_strike = 0;
    }
    bool is_sustained =
        gauge->since_first_strike >= gauge->limit * seconds_between(gauge->first_strike_us, now_us);
    if (gauge->strikes == METER_FLOODING - 1)
        gauge->strikes = is_sustained ? METER_FLOODING : 0;
    else
        gauge->strikes += gauge->strikes < METER_FLOODING;
    gauge->strike_us = now_us;
    gauge->level = 0;
    return gauge->strikes == METER_FLOODING;
}

bool meter_add(meter *gauge, int64_t now_us, meter_input input)
{
    if (now_us - gauge->second_us >= SECOND_US)
        end_second(gauge, now_us, &input);
    if (now_us - gauge->strike_us > CALM_US)
        gauge->strikes = 0;
    gauge->this_second += input.amount;
    if (input.excused)
        return false;

    gauge->since_first_strike += input.amount;
    gauge->level -= MIN(gauge->level, gauge->limit * seconds_between(gauge->added_us, now_us));
    gauge->added_us = now_us;
    if (gauge->strikes && gauge->strikes < METER_FLOODING && now_us - gauge->strike_us < PAUSE_US)
        return false;
    gauge->level += input.amount;
    return gauge->level > gauge->limit * DEPTH_SECONDS && strike(gauge, now_us);
}

double meter_rate(const meter *gauge)
{
    return gauge->since_first_strike /
           MAX(seconds_between(gauge->first_strike_us, gauge->strike_us), DEPTH_SECONDS);
}

void meter_accept(meter *gauge)
{
    gauge->usual = MAX(gauge->usual, MAX(gauge->last_second, gauge->this_second));
    gauge->limit = TIMES_USUAL * gauge->usual;
    gauge->seconds = MEMORY_SECONDS;
    gauge->strikes = 0;
    gauge->level = 0;
}
