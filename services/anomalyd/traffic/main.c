#include "common/runtime/command.h"
#include "services/anomalyd/traffic/commands.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"scan", "Find floods and covert channels in a capture", traffic_scan_command},
        {"list", "List a capture's MQTT packets", traffic_list_command},
        {0},
    };
    return command_dispatch("ferrule traffic", commands, argc, argv);
}
