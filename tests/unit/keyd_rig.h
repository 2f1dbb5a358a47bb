/* A plant in one process: real members, keyd's real logic, and a clock that moves only when told.
 * Key messages travel by themselves. Frames are carried by the test, which plays the broker. */
#ifndef TESTS_KEYD_RIG_H
#define TESTS_KEYD_RIG_H

#include "common/sdk/member/member.h"
#include "services/keyd/commands.h"
#include "services/keyd/granter.h"

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

typedef struct {
    int64_t now_ms; /* it starts on a whole hour */
    bool keyd_is_down;
    bool loses_replies;
    bool loses_notices;
    ferrule_error error; /* why the last change or seal failed */
    GByteArray *last_request;

    char *folder;
    keyring *ring;
    roster *state;
    gate *door;
    granter *issuer;
    GPtrArray *devices, *parcels;
    GQueue requests, admitted;
    secret_bytes *reply;
} plant;

plant *plant_new(void);
void plant_free(plant *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plant, plant_free)

/* A file in the plant's temporary folder. Free it with g_free. */
char *plant_path(const plant *site, const char *name);

policy plant_policy(const plant *site);

/* Lets time pass, in steps of a tenth of a second or a fiftieth of the whole. */
void plant_wait(plant *site, int64_t duration_ms);

/* Carries key messages until there are none, in no time. */
void plant_settle(plant *site);

/* An administrator's change, which takes a millisecond. */
bool plant_try(plant *site, pb_change change);
#define PLANT_TRY(site, KIND, ...)                                                                 \
    plant_try(site, (pb_change){.kind_case = CHANGE(KIND), __VA_ARGS__})
#define PLANT_DO(site, KIND, ...) (PLANT_TRY(site, KIND, __VA_ARGS__) ? (void)0 : plant_fail(site))
G_NORETURN void plant_fail(const plant *site);

/* Unless the settings say otherwise, the group is line1, and covers line1/#. */
void plant_set_group(plant *site, pb_group_settings settings);
uint32_t plant_generation(const plant *site);

enum { PUBLISH = 1, SUBSCRIBE = 2 };

/* Gives the member exactly those rights in line1. */
void plant_allow(plant *site, const char *name, int rights, int64_t until_ms);

/* Adds a member with those rights, and writes its identity file, which has its name. One that
 * enrols by certificate expects that and its key in NAME.pem. */
void plant_enrol(plant *site, const char *name, Ferrule__V1__MemberKind kind, int rights);

/* A process that runs a member. The plant owns it. */
typedef struct {
    plant *site;
    const char *name;
    ferrule_member *member; /* NULL while it is stopped */
    int64_t skew_ms;        /* of its wall clock */
    bool offline;
    bool persistent;      /* it keeps its keys and its ledger on disk */
    ferrule_message last; /* its pointers are void */
    GString *news;
    char *heard;
} device;

/* Starts a process like `model`, and lets it talk to keyd. */
device *plant_start(plant *site, device model);

/* Enrols a member with a key pair, starts it, and waits until it has joined. */
device *plant_join(plant *site, const char *name, int rights);

void device_stop(device *process);
void device_restart(device *process);
ferrule_statistics device_statistics(const device *process);

/* A frame, as a broker holds it. The plant owns it. */
typedef struct {
    const char *topic;
    bool retained;
    size_t size;
    uint8_t frame[];
} parcel;

/* For line1/oven. NULL if it cannot be sealed. */
parcel *device_seal(device *process, const char *text);
parcel *device_seal_will(device *process, const char *text);

/* Seals "0", "1" and so on together. */
void device_seal_many(device *process, parcel **sealed, size_t count);

void device_receive(device *process, const parcel *sealed);

/* What its handlers have been told since the last call: payloads, and refusals as "!reason", with
 * spaces between. */
const char *device_heard(device *process);

/* device_receive, plant_settle and device_heard. */
const char *device_open(device *process, const parcel *sealed);

#endif
