/* One plant for a whole run: a slotted group, a sensor, and a subscriber that knows it. */
#ifndef TESTS_FUZZ_PLANT_H
#define TESTS_FUZZ_PLANT_H

#include "tests/fuzz/splice.h"
#include "tests/unit/keyd_rig.h"

typedef struct {
    plant *site;
    device *sensor, *scada;
    parcel *frame, *burst[5];
} fuzz_plant;

static inline const fuzz_plant *fuzz_plant_get(void);

static inline void fuzz_plant_free(void)
{
    plant_free(fuzz_plant_get()->site);
}

static inline const fuzz_plant *fuzz_plant_get(void)
{
    static fuzz_plant one;
    if (one.site)
        return &one;
    one.site = plant_new();
    plant_set_group(one.site, (pb_group_settings){.method = METHOD(SLOTTED)});
    one.sensor = plant_join(one.site, "sensor", PUBLISH);
    one.scada = plant_join(one.site, "scada", PUBLISH | SUBSCRIBE);
    plant_enrol(one.site, "gone", MEMBER_KIND(KEY_PAIR), PUBLISH);
    PLANT_DO(one.site, REVOKE_MEMBER, .revoke_member = "gone");
    one.frame = device_seal(one.sensor, "21.5");
    one.frame->retained = true;
    g_assert_cmpstr(device_open(one.scada, one.frame), ==, "21.5");
    device_seal_many(one.sensor, one.burst, G_N_ELEMENTS(one.burst));
    g_assert_cmpstr(device_open(one.scada, one.burst[0]), ==, "0");
    atexit(fuzz_plant_free);
    return &one;
}

#endif
