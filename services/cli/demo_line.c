#include "services/cli/demo_line.h"

#include <math.h>

#include "services/anomalyd/lab/faults.h"

static const struct {
    const char *topic, *field;
    double level, swing, noise;
    fault_kind fault;
    const char *in_words;
    double intensity;
    size_t start, length;
} plans[DEMO_SENSORS] = {
    {"line1/oven", "temperature", 180, 1.5, 0.15, FAULT_OFFSET,
     "the oven's probe slips, and reads off by a fixed amount", 4, 520, 80},
    {"line1/press", "pressure", 6.2, 0.2, 0.03, FAULT_STUCK, "the press's gauge freezes", 0, 620,
     120},
    {"line1/motor", "current", 12.5, 0.5, 0.06, FAULT_SPIKE, "the motor's current spikes", 20, 720,
     3},
    {"line1/tank", "level", 64, 2, 0.1, FAULT_NOISE, "the tank's sensor turns noisy", 8, 820, 60},
};

void demo_line_make(demo_sensor sensors[DEMO_SENSORS])
{
    random_source random = {1};
    for (size_t s = 0; s < DEMO_SENSORS; s++) {
        demo_sensor *sensor = &sensors[s];
        *sensor = (demo_sensor){plans[s].topic,    plans[s].field, plans[s].fault,
                                plans[s].in_words, plans[s].start, {0}};
        for (size_t i = 0; i < DEMO_READINGS; i++) {
            double value = plans[s].level + plans[s].swing * sin((double)i / 24 + (double)s) +
                           plans[s].noise * random_normal(&random);
            sensor->readings[i] = round(value * 100) / 100;
        }
        signal_scale scale = signal_scale_measure(sensor->readings, DEMO_READINGS);
        fault_apply(sensor->fault, plans[s].intensity, &scale, &random,
                    sensor->readings + sensor->fault_start, plans[s].length);
    }
}
