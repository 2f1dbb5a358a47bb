/* `ferrule anomaly relearn` and `ferrule anomaly model`: orders to the running service. */
#ifndef ANOMALYD_CONTROL_H
#define ANOMALYD_CONTROL_H

int relearn_command(int argc, char **argv);
int model_command(int argc, char **argv);

#endif
