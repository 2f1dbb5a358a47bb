/* The JSON API is called directly, since libnats 3.4 cannot ask for the next message on a subject.
 */
#include "common/runtime/stream.h"

enum { WAIT_MS = 3000, DUPLICATE_WINDOW_SECONDS = 30 };

#define NANOSECONDS(seconds) ((json_int_t)(seconds)*1000000000)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(jsPubAck, jsPubAck_Destroy)

json_t *stream_call(bus *link, const char *operation, const char *name, json_t *request,
                    jsErrCode *code, ferrule_error *error)
{
    g_autoptr(json_t) taken = request;
    g_autofree char *subject = g_strconcat("$JS.API.", operation, ".", name, NULL);
    g_autofree char *text = taken ? json_dumps(taken, JSON_COMPACT) : g_strdup("");
    g_autoptr(natsMsg) reply = bus_request(link, subject, bytes_of_text(text), WAIT_MS, error);
    *code = 0;
    if (!reply)
        return NULL;
    g_autoptr(json_t) answer = json_loadb(natsMsg_GetData(reply), bus_data(reply).size, 0, NULL);
    const json_t *failure = json_object_get(answer, "error");
    if (answer && !failure)
        return g_steal_pointer(&answer);
    const char *description = json_string_value(json_object_get(failure, "description"));
    *code = (jsErrCode)json_integer_value(json_object_get(failure, "err_code"));
    error_format(error, FERRULE_UNREACHABLE, "NATS refused %s %s: %s", operation, name,
                 description ? description : "its answer is not JSON");
    return NULL;
}

static uint64_t number_at(const json_t *object, const char *section, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(json_object_get(object, section), key));
}

bool stream_measure(bus *link, const char *name, stream_extent *extent, ferrule_error *error)
{
    jsErrCode code;
    g_autoptr(json_t) info = stream_call(link, "STREAM.INFO", name, NULL, &code, error);
    *extent = (stream_extent){
        .exists = info != NULL,
        .first = number_at(info, "state", "first_seq"),
        .last = number_at(info, "state", "last_seq"),
        .messages = number_at(info, "state", "messages"),
        .bytes = number_at(info, "state", "bytes"),
        .max_bytes = (int64_t)number_at(info, "config", "max_bytes"),
        .replicas = (uint32_t)number_at(info, "config", "num_replicas"),
    };
    const char *description =
        json_string_value(json_object_get(json_object_get(info, "config"), "description"));
    g_strlcpy(extent->description, description ? description : "", sizeof extent->description);
    return info || code == JSStreamNotFoundErr;
}

/* NATS refuses a window longer than messages are kept. */
static json_int_t duplicate_window(uint32_t max_age_seconds)
{
    return NANOSECONDS(
        MIN(DUPLICATE_WINDOW_SECONDS, max_age_seconds ? max_age_seconds : UINT32_MAX));
}

/* An update replaces the whole configuration, so it starts from the server's. */
bool stream_set_limits(bus *link, const char *name, uint32_t max_megabytes,
                       uint32_t max_age_seconds, ferrule_error *error)
{
    jsErrCode code;
    g_autoptr(json_t) info = stream_call(link, "STREAM.INFO", name, NULL, &code, error);
    if (!info)
        return false;
    const json_t *current = json_object_get(info, "config");
    g_autoptr(json_t) wanted = json_deep_copy(current);
    if (max_megabytes)
        json_object_set_new(wanted, "max_bytes", json_integer((json_int_t)max_megabytes << 20));
    if (max_age_seconds) {
        json_object_set_new(wanted, "max_age", json_integer(NANOSECONDS(max_age_seconds)));
        json_object_set_new(wanted, "duplicate_window",
                            json_integer(duplicate_window(max_age_seconds)));
    }
    if (json_equal(wanted, current))
        return true;
    g_autoptr(json_t) updated =
        stream_call(link, "STREAM.UPDATE", name, g_steal_pointer(&wanted), &code, error);
    return updated != NULL;
}

bool stream_ensure(bus *link, const stream_plan *plan, ferrule_error *error)
{
    stream_extent extent;
    if (!stream_measure(link, plan->name, &extent, error))
        return false;
    if (extent.exists)
        return !plan->refuse_when_full || extent.max_bytes >> 20 >= plan->max_megabytes ||
               stream_set_limits(link, plan->name, plan->max_megabytes, 0, error);
    json_t *config = json_pack(
        "{ss ss* s[s] ss sI sI sI si ss si ss sb}", "name", plan->name, "description",
        plan->description, "subjects", plan->subject, "storage", "file", "max_bytes",
        (json_int_t)plan->max_megabytes << 20, "max_age", NANOSECONDS(plan->max_age_seconds),
        "duplicate_window", duplicate_window(plan->max_age_seconds), "max_msgs_per_subject",
        plan->latest_only ? 1 : -1, "discard", plan->refuse_when_full ? "new" : "old",
        "num_replicas", (int)bus_replicas(link), "retention",
        plan->work_queue ? "workqueue" : "limits", "allow_direct", plan->direct);
    jsErrCode code;
    g_autoptr(json_t) made = stream_call(link, "STREAM.CREATE", plan->name, config, &code, error);
    return made || code == JSStreamNameExistErr;
}

static stream_outcome append_if(bus *link, const char *subject, bytes data, jsPubOptions options,
                                uint64_t *last, ferrule_error *error)
{
    if (!bus_is_connected(link, error))
        return STREAM_FAILED;
    g_autoptr(jsPubAck) receipt = NULL;
    jsErrCode code = 0;
    natsStatus status = js_Publish(&receipt, bus_jetstream(link), subject, data.data,
                                   (int)data.size, &options, &code);
    if (status == NATS_OK) {
        *last = receipt->Sequence;
        return STREAM_STORED;
    }
    bus_explain(status, "store a message in", subject, error);
    /* A newer cluster has a second code, for a conflict with a write that is still in flight. */
    enum { CONFLICT_IN_FLIGHT = 10164 };
    return code == JSStreamWrongLastSequenceErr || (int)code == CONFLICT_IN_FLIGHT ? STREAM_CONFLICT
                                                                                   : STREAM_FAILED;
}

stream_outcome stream_append(bus *link, const char *subject, bytes data, uint64_t *last,
                             ferrule_error *error)
{
    jsPubOptions options = {.ExpectNoMessage = *last == 0,
                            .ExpectLastSubjectSeq = *last == STREAM_ANY ? 0 : *last};
    return append_if(link, subject, data, options, last, error);
}

/* Each server of a 2.10 cluster tests the condition for itself. One that catches up across a purge
 * has no message of the subject to test, so it refuses every later write, silently, and if it is
 * then elected the log is empty. The stream's last sequence is known even then. A lone server keeps
 * to the subject's, which still works if the newest message has been lost. */
stream_outcome stream_append_to_log(bus *link, const char *subject, bytes data, uint64_t *last,
                                    ferrule_error *error)
{
    if (bus_replicas(link) == 1 || *last == 0)
        return stream_append(link, subject, data, last, error);
    return append_if(link, subject, data, (jsPubOptions){.ExpectLastSeq = *last}, last, error);
}

static bool get_message(bus *link, const char *name, json_t *request, uint64_t *sequence,
                        GByteArray **message, ferrule_error *error)
{
    jsErrCode code;
    g_autoptr(json_t) answer = stream_call(link, "STREAM.MSG.GET", name, request, &code, error);
    *message = NULL;
    if (!answer)
        return code == JSNoMessageFoundErr;
    const char *text =
        json_string_value(json_object_get(json_object_get(answer, "message"), "data"));
    gsize size;
    uint8_t *data = g_base64_decode(text ? text : "", &size);
    *message = g_byte_array_new_take(data, size);
    *sequence = number_at(answer, "message", "seq");
    return true;
}

bool stream_get_next(bus *link, const char *name, const char *subject, uint64_t *sequence,
                     GByteArray **message, ferrule_error *error)
{
    json_t *request =
        json_pack("{sI ss}", "seq", (json_int_t)*sequence + 1, "next_by_subj", subject);
    return get_message(link, name, request, sequence, message, error);
}

bool stream_get_last(bus *link, const char *name, const char *subject, uint64_t *sequence,
                     GByteArray **message, ferrule_error *error)
{
    *sequence = 0;
    return get_message(link, name, json_pack("{ss}", "last_by_subj", subject), sequence, message,
                       error);
}

natsMsg *stream_get_direct(bus *link, const char *name, const char *subject, ferrule_error *error)
{
    g_autofree char *request = g_strconcat("$JS.API.DIRECT.GET.", name, ".", subject, NULL);
    g_autoptr(natsMsg) reply = bus_request(link, request, (bytes){0}, WAIT_MS, error);
    if (!reply || natsMsgHeader_Get(reply, "Nats-Sequence", &(const char *){NULL}) == NATS_OK)
        return g_steal_pointer(&reply);
    error_format(error, FERRULE_UNREACHABLE, "NATS holds nothing on %s", subject);
    return NULL;
}

bool stream_purge(bus *link, const char *name, const char *subject, uint64_t before,
                  ferrule_error *error)
{
    jsErrCode code;
    json_t *request = json_pack("{ss* sI}", "filter", subject, "seq", (json_int_t)before);
    g_autoptr(json_t) answer = stream_call(link, "STREAM.PURGE", name, request, &code, error);
    return answer != NULL;
}
