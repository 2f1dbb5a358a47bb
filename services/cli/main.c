#include <stdio.h>

#include "common/runtime/command.h"
#include "services/anomalyd/cli/alerts.h"
#include "services/cli/commands.h"
#include "services/keyd/cli/commands.h"

static int anomaly_command(int argc G_GNUC_UNUSED, char **argv)
{
    return command_exec("ferrule-anomaly", argv);
}

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"up", "Run a broker, NATS and the services on this machine", up_command},
        {"demo", "Watch a simulated line, on a throw-away deployment", demo_command},
        {"status", "Say how the services are, and what is not yet protected", status_command},
        {"doctor", "Look for what is wrong, and say how to fix it", doctor_command},
        {"group", "Manage groups: topics that share a key", group_command},
        {"member", "Manage members: devices and clients", member_command},
        {"apply", "Make groups and members match a file", apply_command},
        {"enrol", "On a device: make its key, from a token or a certificate", enrol_command},
        {"device", "Provision a device that can only send", device_command},
        {"pub", "Publish sealed messages", pub_command},
        {"sub", "Subscribe, and print the messages that open", sub_command},
        {"alerts", "List, acknowledge, mute and forward alerts", alerts_command},
        {"anomaly", "Find sensor faults in a file; train models; steer anomalyd", anomaly_command},
        {"rotate", "Replace keys, now or on a schedule", rotate_command},
        {"admin", "Manage administrators", admin_command},
        {"trust", "Set the plant's certificate authorities", trust_command},
        {"audit", "List, verify and export the audit log", audit_command},
        {"backup", "Save the keys and members in one encrypted file", backup_command},
        {"restore", "Put them back", restore_command},
        {"confirm", "Confirm the members after a restore", confirm_command},
        {0},
    };
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        puts("ferrule " FERRULE_VERSION);
        return EXIT_FINE;
    }
    return command_dispatch("ferrule", commands, argc, argv);
}
