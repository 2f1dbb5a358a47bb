#include "services/anomalyd/detect/cause.h"

static const struct {
    fault_kind kind;
    const char *words;
} causes[CAUSE_COUNT] = {
    [CAUSE_STUCK] = {FAULT_STUCK, "The reading has stopped changing, which is unlike this sensor"},
    [CAUSE_JUMP] = {FAULT_OFFSET, "The reading jumped to a new level and stayed there"},
    [CAUSE_RAMP] = {FAULT_DRIFT, "The reading ran away faster than this signal moves by itself"},
    [CAUSE_NOISE] = {FAULT_NOISE, "The readings scatter far more than they usually do"},
    [CAUSE_OUTLIER] = {FAULT_OUTLIER, "One reading lay far from those before and after it"},
    [CAUSE_SPIKE] = {FAULT_SPIKE, "A few readings leapt away and came straight back"},
    [CAUSE_LEVEL_SHIFT] = {FAULT_OFFSET, "The average of a steady signal moved to a new level"},
    [CAUSE_LEVEL_CREEP] = {FAULT_DRIFT, "The average of a steady signal crept away from its level"},
    [CAUSE_COUNTER_JUMP] = {FAULT_OFFSET, "The counter ran backwards or leapt far ahead"},
    [CAUSE_RELATION] = {FAULT_RELATION, "The reading no longer moves together with"},
    [CAUSE_RANGE] = {FAULT_PATTERN, "The readings went well beyond their earlier range"},
    [CAUSE_TIME_OF_DAY] = {FAULT_PATTERN, "The readings are unusual for this time of day"},
    [CAUSE_TIME_OF_WEEK] = {FAULT_PATTERN, "The readings are unusual for this time of the week"},
    [CAUSE_ACTIVITY] = {FAULT_PATTERN, "The signal is far busier or calmer than it has been"},
    [CAUSE_MODEL] = {FAULT_PATTERN, "The loaded model takes the latest readings for a fault"},
    [CAUSE_NO_MESSAGES] = {FAULT_SILENT, "No reading has come for far longer than usual"},
    [CAUSE_UNAVAILABLE] = {FAULT_SILENT, "The device reports that it has no reading"},
    [CAUSE_SERIES_LIMIT] = {FAULT_SERIES_LIMIT,
                            "New series are not watched, because the limit on their number is "
                            "reached; raise it, or monitor fewer topics"},
};

fault_kind cause_kind(fault_cause cause)
{
    return causes[cause].kind;
}

const char *cause_words(fault_cause cause)
{
    return causes[cause].words;
}

const char *fault_kind_name(fault_kind kind)
{
    static const char *const names[FAULT_KIND_COUNT] = {
        "stuck", "offset", "drift",    "noise",   "outlier",
        "spike", "silent", "relation", "pattern", "series-limit",
    };
    return kind < FAULT_KIND_COUNT ? names[kind] : "unknown";
}
