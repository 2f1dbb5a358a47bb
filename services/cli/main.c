#include <stdio.h>

#include "common/runtime/command.h"
#include "services/anomalyd/cli/alerts.h"
#include "services/cli/commands.h"
#include "services/keyd/cli/commands.h"

/* These are programs of their own, so that light commands need not load their libraries. */
static int hand_over(int argc G_GNUC_UNUSED, char **argv)
{
    g_autofree char *program = g_strconcat("ferrule-", argv[0], NULL);
    return command_exec(program, argv);
}

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"up", "Run a broker, NATS and the services on this machine", up_command},
        {"init", "Make the secrets of a deployment in Kubernetes", init_command},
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
        {"coap", "Make and serve sealed CoAP requests", hand_over},
        {"alerts", "List, acknowledge, mute and forward alerts", alerts_command},
        {"anomaly", "Find sensor faults in a file; train models; steer anomalyd", hand_over},
        {"traffic", "Find floods and covert channels in a capture", hand_over},
        {"topics", "Check topic names against a broker's own", hand_over},
        {"sim", "Simulate MQTT traffic, to test your own broker and detectors", hand_over},
        {"code", "Find flaws in C and C++ source code", hand_over},
        {"assess", "Say what is likely to be wrong with a device", hand_over},
        {"data", "Fetch or import CWE, CAPEC, NVD and the exploited list", hand_over},
        {"weakness", "Predict weaknesses from text", hand_over},
        {"attack", "Predict attack classes from a device's weaknesses", hand_over},
        {"malware", "Score Windows executables, and explain the score", hand_over},
        {"rotate", "Replace keys, now or on a schedule", rotate_command},
        {"admin", "Manage administrators", admin_command},
        {"client", "Manage programs that use the bus", client_command},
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
