#include "services/anomalyd/detect/train/signals.h"

#include <glib.h>
#include <math.h>

#include "services/anomalyd/lab/faults.h"

/* A signal is a sum of parts, each present by chance and sized against sensor noise of 1. The
 * process runs for longer than the signal, since some of its samples are lost on the way. */
enum { LENGTH = 2 * SIGNAL_LENGTH };

double random_scale(random_source *random, double low, double high)
{
    return exp(random_uniform(random, log(low), log(high)));
}

static bool chance(random_source *random, double probability)
{
    return random_uniform(random, 0, 1) < probability;
}

/* Advances noise of deviation 1 that stays correlated for about `memory` samples. */
static double meander(random_source *random, double *state, double memory)
{
    double kept = 1 - 1 / memory;
    *state = kept * *state + sqrt(1 - kept * kept) * random_normal(random);
    return *state;
}

/* How lively the process is at each moment: busy spells and calm ones. */
static void make_activity(random_source *random, double *activity)
{
    double depth = chance(random, 0.35) ? 0 : random_uniform(random, 0.2, 1);
    double memory = random_scale(random, 40, 600), state = 0;
    for (size_t index = 0; index < LENGTH; index++)
        activity[index] = exp(depth * meander(random, &state, memory));
}

static void add_cycle(random_source *random, double *process)
{
    double period = random_scale(random, 30, 3000), phase = random_uniform(random, 0, 2 * G_PI);
    double amplitude = random_scale(random, 0.5, MAX(30, period / 4));
    for (size_t index = 0; index < LENGTH; index++)
        process[index] += amplitude * sin(phase + 2 * G_PI * (double)index / period);
}

static void add_wander(random_source *random, const double *activity, double *process)
{
    double speed = random_scale(random, 0.03, 2), inertia = random_scale(random, 1, 60);
    double memory = random_scale(random, 50, 3000), velocity = 0, level = 0;
    for (size_t index = 0; index < LENGTH; index++) {
        level += speed * activity[index] * meander(random, &velocity, inertia) - level / memory;
        process[index] += level;
    }
}

/* A door opens or a heater starts: the process answers through two lags, and then recovers. */
static void add_disturbances(random_source *random, double *process)
{
    double rate = random_scale(random, 1e-3, 1e-2), size = random_scale(random, 4, 120);
    double lag = random_scale(random, 1.3, 12), recovery = random_scale(random, 3, 600);
    double push = 0, inner = 0, outer = 0;
    for (size_t index = 0; index < LENGTH; index++) {
        if (chance(random, rate))
            push += size * random_normal(random) * exp(0.6 * random_normal(random));
        push -= push / recovery;
        inner += (push - inner) / lag;
        outer += (inner - outer) / MAX(1, lag / 2);
        process[index] += outer;
    }
}

/* A machine that is on or off, or a tank that fills and is emptied at once. */
static void add_switching(random_source *random, double *process)
{
    double height = random_scale(random, 5, 200), spell = random_scale(random, 8, 80);
    double jitter = random_uniform(random, 0, 0.7), left = spell, level = 0;
    bool sawtooth = chance(random, 0.2), on = false;
    for (size_t index = 0; index < LENGTH; index++) {
        if (--left < 0) {
            left = spell * exp(jitter * random_normal(random));
            on = !on;
            level = on && !sawtooth ? height * random_uniform(random, 0.8, 1.2) : 0;
        }
        level += sawtooth ? height / spell : 0;
        process[index] += level;
    }
}

/* Traffic and load: frequent bursts, of which a few are far larger than the rest. */
static void add_bursts(random_source *random, const double *activity, double *process)
{
    double rate = random_scale(random, 0.02, 0.3), size = random_scale(random, 1, 60);
    double tail = random_uniform(random, 0.6, 1.6), kept = random_uniform(random, -0.5, 0.8);
    double lasting = random_uniform(random, -0.5, 0.85), level = 0, load = 0;
    for (size_t index = 0; index < LENGTH; index++) {
        if (chance(random, rate * activity[index]))
            load = size * exp(tail * random_normal(random));
        else if (!chance(random, lasting))
            load = 0;
        level = level * MAX(kept, 0) + load * exp(0.4 * random_normal(random));
        process[index] += level + 2 * activity[index];
    }
}

static void add_noise(random_source *random, const double *activity, double *process)
{
    double memory = chance(random, 0.5) ? 1 : random_scale(random, 1, 5), state = 0;
    double following = random_uniform(random, 0, 0.8);
    bool uniform = chance(random, 0.15);
    for (size_t index = 0; index < LENGTH; index++) {
        double noise = uniform ? random_uniform(random, -2, 2) : meander(random, &state, memory);
        process[index] += noise * pow(activity[index], following);
    }
}

static void sample(random_source *random, const double *process, generated_signal *out)
{
    double resolution = chance(random, 0.5) ? random_scale(random, 0.3, 12) : 1e-3;
    double loss = chance(random, 0.3) ? random_uniform(random, 0.1, 0.4) : 0;
    size_t taken = 0;
    for (size_t index = 0; index < SIGNAL_LENGTH; index++) {
        size_t wait = 1;
        while (chance(random, wait == 1 ? loss : 0.55))
            wait++;
        taken = MIN(taken + wait, LENGTH - 1);
        out->readings[index] = round(process[taken] / resolution) * resolution;
        out->waits[index] = (double)wait;
    }
}

void signal_generate(random_source *random, generated_signal *out)
{
    g_autofree double *activity = g_new(double, LENGTH);
    g_autofree double *process = g_new0(double, LENGTH);
    make_activity(random, activity);
    double family = random_uniform(random, 0, 1);
    if (family < 0.16) {
        add_bursts(random, activity, process);
    } else if (family < 0.21) {
        add_switching(random, process);
    } else if (family < 0.88) { /* the rest are noise about a fixed level */
        if (chance(random, 0.7))
            add_cycle(random, process);
        if (chance(random, 0.7))
            add_wander(random, activity, process);
        if (chance(random, 0.45))
            add_disturbances(random, process);
    }
    add_noise(random, activity, process);
    sample(random, process, out);
}
