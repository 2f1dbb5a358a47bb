/* Any list can be learnt, and any bytes judged against it. */
#include "services/anomalyd/topics/baseline.h"
#include "services/anomalyd/topics/list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(topic_baseline) baseline = topic_baseline_new(32);
    g_autoptr(GPtrArray) topics = topic_list_parse((bytes){data, size / 2}, "in", NULL);
    for (guint index = 0; topics && index < topics->len; index++)
        topic_baseline_learn(baseline, topics->pdata[index]);
    for (char name[] = "a/1"; name[0] < 'a' + TOPIC_BASELINE_LEAST; name[0]++)
        topic_baseline_learn(baseline, name);
    g_autofree char *topic = g_strndup(size ? (const char *)data + size / 2 : "", size - size / 2);
    topic_verdict verdict = topic_baseline_judge(baseline, topic);
    g_assert_true(verdict.score >= 0 && verdict.score <= 1 && *verdict.reason);
    topic_measures measures = yardstick_measure(topic_baseline_yardstick(baseline), topic);
    g_assert_true(measures.values[MEASURE_COSINE] <= 1);
    return 0;
}
