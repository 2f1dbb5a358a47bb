#ifndef ANOMALYD_ALERTS_H
#define ANOMALYD_ALERTS_H

/* `ferrule alerts`, with ack, mute, unmute and forward. */
int alerts_command(int argc, char **argv);

#endif
