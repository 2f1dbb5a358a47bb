/* bench-topics KNOWN QUERIES: times a whole check of each query, which is our test and the paper's
 * four measures with an exact search for the nearest known topic; and then that search alone. */
#include <stdio.h>
#include <time.h>

#include "common/sdk/member/json.h"
#include "services/anomalyd/topics/baseline.h"
#include "services/anomalyd/topics/cosine.h"
#include "services/anomalyd/topics/list.h"

static double processor_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double time_searches(const GPtrArray *known, const GPtrArray *queries)
{
    g_autoptr(cosine_index) index = cosine_index_new((const char *const *)known->pdata, known->len);
    double start = processor_microseconds();
    for (guint query = 0; query < queries->len; query++)
        cosine_index_nearest(index, queries->pdata[query], NULL);
    return processor_microseconds() - start;
}

int main(int argc, char **argv)
{
    ferrule_error error = {.message = "usage: bench-topics KNOWN QUERIES"};
    g_autoptr(GPtrArray) known = argc == 3 ? topic_list_read(argv[1], &error) : NULL;
    g_autoptr(GPtrArray) queries = known ? topic_list_read(argv[2], &error) : NULL;
    if (!queries) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    double start = processor_microseconds();
    g_autoptr(topic_baseline) baseline = topic_baseline_new(known->len);
    for (guint index = 0; index < known->len; index++)
        topic_baseline_learn(baseline, known->pdata[index]);
    yardstick *stick = topic_baseline_yardstick(baseline);
    g_autoptr(json_t) figures = json_pack(
        "{sI sf s[] s[] s[]}", "known", (json_int_t)topic_baseline_count(baseline), "learning_us",
        processor_microseconds() - start, "usage_us", "check_us", "cosines");

    for (guint index = 0; index < queries->len; index++) {
        start = processor_microseconds();
        topic_baseline_judge(baseline, queries->pdata[index]);
        double judged = processor_microseconds();
        topic_measures measures = yardstick_measure(stick, queries->pdata[index]);
        double measured = processor_microseconds();
        json_array_append_new(json_object_get(figures, "usage_us"), json_real(judged - start));
        json_array_append_new(json_object_get(figures, "check_us"), json_real(measured - start));
        json_array_append_new(json_object_get(figures, "cosines"),
                              json_real(measures.values[MEASURE_COSINE]));
    }
    json_object_set_new(figures, "searches_us", json_real(time_searches(known, queries)));
    json_dumpf(figures, stdout, JSON_COMPACT);
    return 0;
}
