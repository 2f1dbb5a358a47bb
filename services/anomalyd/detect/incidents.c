#include "services/anomalyd/detect/incidents.h"

/* Fields that go wrong within this many messages of each other share one fault. */
enum { GROUP_MESSAGES = 8 + EPISODE_RIPENING };

void incidents_announce(device_context *context, monitor_incident report, fault_cause cause,
                        const char *detail)
{
    g_autofree char *reason = g_strconcat(cause_words(cause), detail, ".", NULL);
    report.kind = cause_kind(cause);
    report.reason = reason;
    report.score = round(report.score * 100) / 100; /* finer would say too much of a reading */
    context->totals.open_incidents += report.open ? 1 : UINT64_MAX;
    if (context->options.on_incident)
        context->options.on_incident(context->options.context, &report);
}

static void announce(const device *source, device_context *context, const incident *event,
                     const char *outcome, int64_t closed_ms)
{
    g_autoptr(GString) detail = g_string_new(NULL);
    if (event->cause == CAUSE_RELATION)
        g_string_append_printf(detail, " %s", device_field(source, event->partner)->name);
    if (event->joined > 0)
        g_string_append_printf(detail, "; %u other %s affected too", event->joined,
                               event->joined == 1 ? "field was" : "fields were");
    g_string_append(detail, outcome);
    uint64_t count = device_field(source, event->field)->stream.signal.count;
    monitor_incident report = {.topic = source->topic,
                               .field = device_field(source, event->field)->name,
                               .score = event->score,
                               .reading = event->reading,
                               .readings_since =
                                   count > event->reading ? count - 1 - event->reading : 0,
                               .opened_ms = event->opened_ms,
                               .closed_ms = closed_ms,
                               .open = event->holders > 0};
    incidents_announce(context, report, event->cause, detail->str);
}

static bool is_silence(const incident *event)
{
    return cause_kind(event->cause) == FAULT_SILENT;
}

/* A silence takes in the fields that were already quiet when it opened, and no others: a field that
 * was retired long ago must not hide the death of the whole device. */
static bool belongs_with(const incident *open, const incident *fresh, const field *target)
{
    if (is_silence(open) != is_silence(fresh))
        return false;
    if (is_silence(open))
        return target->message <= open->message;
    return open->field != fresh->field && fresh->message - open->message <= GROUP_MESSAGES;
}

static void hold(device *source, device_context *context, field *target, size_t which,
                 incident fresh)
{
    fresh.field = target->index;
    fresh.partner = target->partner;
    fresh.message = source->messages;
    fresh.holders = 1;
    for (guint index = 0; index < source->incidents->len; index++) {
        incident *open = g_ptr_array_index(source->incidents, index);
        if (belongs_with(open, &fresh, target)) {
            open->holders++;
            open->joined++;
            target->holds[which] = open;
            return;
        }
    }
    target->holds[which] = g_memdup2(&fresh, sizeof fresh);
    g_ptr_array_add(source->incidents, target->holds[which]);
    announce(source, context, &fresh, "", 0);
}

void incidents_hold_silence(device *source, device_context *context, field *target,
                            fault_cause cause, int64_t opened_ms)
{
    if (!target->holds[HOLD_SILENCE])
        hold(source, context, target, HOLD_SILENCE,
             (incident){.cause = cause,
                        .reading = target->stream.signal.count,
                        .opened_ms = opened_ms,
                        .score = 1});
}

void incidents_release(device *source, device_context *context, field *target, size_t hold,
                       fault_ending ending, int64_t time_ms)
{
    static const char *const outcomes[ENDING_COUNT] = {
        [ENDING_RECOVERED] = "",
        [ENDING_ACCEPTED] = "; this has lasted, and is now taken as normal",
        [ENDING_RELEARNT] = "; an operator had the series learnt afresh",
        [ENDING_FORGOTTEN] = "; the series is no longer watched, to make room for new ones",
    };
    incident *event = g_steal_pointer(&target->holds[hold]);
    if (!event || --event->holders > 0)
        return;
    announce(source, context, event, outcomes[ending], MAX(time_ms, event->opened_ms));
    g_ptr_array_remove(source->incidents, event);
}

void incidents_follow(device *source, device_context *context, field *target, int64_t time_ms)
{
    const series *stream = &target->stream;
    for (size_t index = 0; index < EPISODE_SLOTS; index++) {
        const episode *current = &stream->episodes[index];
        incident *event = target->holds[index];
        if (!current->cause && event) {
            incidents_release(source, context, target, index, current->ending, time_ms);
        } else if (current->cause && !event &&
                   episode_is_ripe(current, series_judged(stream)->time_ms)) {
            hold(source, context, target, index,
                 (incident){.cause = current->cause,
                            .reading = stream->signal.count - SERIES_PENDING - current->age,
                            .opened_ms = current->began_ms,
                            .score = current->score});
        } else if (event && event->field == target->index) {
            event->cause = current->cause;
            event->partner = target->partner;
            event->score = MAX(event->score, current->score);
        }
    }
}
