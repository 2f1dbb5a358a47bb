/* `ferrule anomaly scan`: the service's detector, run over the rows of a table. */
#ifndef DETECT_SCAN_H
#define DETECT_SCAN_H

int scan_command(int argc, char **argv);

#endif
