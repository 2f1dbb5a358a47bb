#include "common/runtime/command.h"
#include "services/anomalyd/detect/scan.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"scan", "Find sensor faults in a table of readings", scan_command},
        {0},
    };
    return command_dispatch("ferrule anomaly", commands, argc, argv);
}
