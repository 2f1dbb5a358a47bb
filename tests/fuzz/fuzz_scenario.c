/* The input follows a good start, as a table and as YAML; and then it is edits to a table with
 * every column. What loads is played for a while. */
#include "common/sdk/member/buffer.h"
#include "services/anomalyd/sim/schedule.h"
#include "tests/fuzz/splice.h"

static void play(const char *path, const char *start, bytes rest)
{
    g_autoptr(GByteArray) text = buffer_copy(bytes_of_text(start));
    buffer_append(text, rest);
    ferrule_error error;
    g_autoptr(sim_scenario) scenario = sim_scenario_parse(bytes_of_array(text), path, &error);
    if (!scenario || sim_scenario_volume(scenario).messages > 1e5)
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
    bytes sample = bytes_of_text("name,role,count,topic,qos,retain,size,timing,interval,spread,"
                                 "start,duration,channel,message\n"
                                 "a,sensor,2,a/{n}/{i},1,true,8-90,normal,1s,0.1,0,9s,,\n"
                                 "b,covert,1,b/c,0,,,uniform,50ms,1ms,,,timing,m\n"
                                 "c,subscriber,1,a/#,2,,,,,,,,,\n");
    g_auto(spliced) table = splice_sample(sample, &(bytes_reader){.rest = {data, size}});
    play("s.csv", "", bytes_of_spliced(table));
    return 0;
}
