/* Ferrule's bus from C, with the NATS client and the generated messages; see docs/api.md. To keep
 * it short, any failure ends the program. */
#ifndef FERRULE_BUS_H
#define FERRULE_BUS_H

#include <ferrule/v1/admin.pb-c.h>
#include <ferrule/v1/incident.pb-c.h>
#include <ferrule/v1/job.pb-c.h>
#include <glib.h>

typedef struct bus bus;

G_NORETURN void bus_fail(const char *reason);

/* `folder` is from `ferrule client add`. */
bus *bus_open(const char *folder);
void bus_close(bus *link);

/* Free the data with g_free. */
ProtobufCBinaryData bus_pack(const void *message);

/* Every stored opening and close, and then each new one. */
G_NORETURN void bus_follow_alerts(bus *link, void (*show)(const Ferrule__V1__Incident *alert));

Ferrule__V1__JobResult *bus_run(bus *link, const char *service,
                                const Ferrule__V1__JobRequest *request);

/* Signs the command, and checks that the answer is keyd's answer to it. */
Ferrule__V1__AdminResult *bus_administer(bus *link, Ferrule__V1__AdminCommand command);

#endif
