#ifndef TRAFFIC_COMMANDS_H
#define TRAFFIC_COMMANDS_H

int traffic_scan_command(int argc, char **argv);
int traffic_list_command(int argc, char **argv);

#endif
