/* The input follows a good start, as a table and as YAML. What loads is played for a while. */
#include "common/sdk/member/buffer.h"
#include "services/anomalyd/sim/schedule.h"

static void play(const char *path, const char *start, bytes rest)
{
    g_autoptr(GByteArray) text = buffer_copy(bytes_of_text(start));
    buffer_append(text, rest);
    ferrule_error error;
    g_autoptr(sim_scenario) scenario = sim_scenario_parse(bytes_of_array(text), path, &error);
    if (!scenario || sim_scenario_volume(scenario) > 1e5)
        return;
    g_autoptr(sim_schedule) schedule = sim_schedule_new(scenario, &error);
    sim_message message = {0};
    for (int i = 0; schedule && i < 20 && sim_schedule_peek(schedule) != INT64_MAX; i++) {
        g_assert(sim_schedule_peek(schedule) >= message.time_us);
        sim_schedule_next(schedule, &message);
        g_assert(message.time_us < scenario->duration_us);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play("s.csv", "role,message,topic,interval,size,start,count\ncovert,m,a,1,1\ncovert,m,",
         (bytes){data, size});
    play("s.yaml", "devices:\n- topic: a\n  ", (bytes){data, size});
    return 0;
}
