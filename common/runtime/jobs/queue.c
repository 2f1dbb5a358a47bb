#include "common/runtime/jobs/queue.h"

enum { PIECE_BYTES = 512 * 1024, MAX_PIECES = JOB_MAX_BYTES / PIECE_BYTES, DAY = 24 * 3600 };

static job_stream name_stream(const char *stream, const char *subject, const char *service)
{
    g_autofree char *upper = g_ascii_strup(service, -1);
    return (job_stream){g_strconcat(stream, upper, NULL), g_strconcat(subject, service, ".", NULL)};
}

job_queue *job_queue_new(bus *link, const char *service)
{
    job_queue *queue = g_new(job_queue, 1);
    *queue = (job_queue){.link = link,
                         .service = service,
                         .jobs = name_stream(STREAM_JOBS, SUBJECT_JOBS, service),
                         .uploads = name_stream(STREAM_UPLOADS, SUBJECT_UPLOADS, service),
                         .results = name_stream(STREAM_RESULTS, SUBJECT_RESULTS, service),
                         .workers = g_strconcat(SUBJECT_WORKERS, service, NULL)};
    return queue;
}

void job_queue_free(job_queue *queue)
{
    if (!queue)
        return;
    const job_stream streams[] = {queue->jobs, queue->uploads, queue->results};
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        g_free(streams[i].name);
        g_free(streams[i].prefix);
    }
    g_free(queue->workers);
    g_free(queue);
}

static bool ensure_stream(const job_queue *queue, job_stream stream, stream_plan plan,
                          ferrule_error *error)
{
    g_autofree char *subject = g_strconcat(stream.prefix, ">", NULL);
    plan.name = stream.name;
    plan.subject = subject;
    return stream_ensure(queue->link, &plan, error);
}

static json_t *call_consumer(const job_queue *queue, const char *operation, json_t *request,
                             ferrule_error *error)
{
    g_autofree char *name = g_strconcat(queue->jobs.name, "." CONSUMER_WORKERS, NULL);
    return stream_call(queue->link, operation, name, request, &(jsErrCode){0}, error);
}

bool job_queue_ensure(const job_queue *queue, uint32_t lease_seconds, ferrule_error *error)
{
    const stream_plan jobs = {
        .max_megabytes = 256, .max_age_seconds = DAY, .refuse_when_full = true, .work_queue = true};
    stream_plan parts = {
        .max_megabytes = 512, .max_age_seconds = DAY, .latest_only = true, .direct = true};
    if (!ensure_stream(queue, queue->results, parts, error))
        return false;
    parts.refuse_when_full = true;
    if (!ensure_stream(queue, queue->uploads, parts, error) ||
        !ensure_stream(queue, queue->jobs, jobs, error))
        return false;
    json_t *request = json_pack("{ss s{ss ss sI}}", "stream_name", queue->jobs.name, "config",
                                "durable_name", CONSUMER_WORKERS, "ack_policy", "explicit",
                                "ack_wait", (json_int_t)lease_seconds * 1000000000);
    g_autoptr(json_t) made = call_consumer(queue, "CONSUMER.DURABLE.CREATE", request, error);
    return made != NULL;
}

bool job_queue_depth(const job_queue *queue, uint64_t *depth, ferrule_error *error)
{
    g_autoptr(json_t) info = call_consumer(queue, "CONSUMER.INFO", NULL, error);
    *depth = (uint64_t)(json_integer_value(json_object_get(info, "num_pending")) +
                        json_integer_value(json_object_get(info, "num_ack_pending")));
    return info != NULL;
}

void job_queue_sweep(const job_queue *queue, job_sweep *seen, int64_t now_ms, int64_t quiet_ms)
{
    stream_extent held;
    if (!stream_measure(queue->link, queue->uploads.name, &held, NULL) || !held.messages)
        return;
    if (held.last != seen->last)
        *seen = (job_sweep){held.last, now_ms};
    else if (now_ms - seen->since_ms >= quiet_ms &&
             stream_purge(queue->link, queue->uploads.name, NULL, held.last + 1, NULL))
        *seen = (job_sweep){0};
}

static bool check_size(const void *message, ferrule_error *error)
{
    return protobuf_c_message_get_packed_size(message) <= JOB_MAX_BYTES ||
           error_set(error, FERRULE_INVALID,
                     "a job and its result are each at most %d MB; send less at a time",
                     JOB_MAX_BYTES >> 20);
}

bool job_check_request(const pb_job_request *request, ferrule_error *error)
{
    if (request->n_files > JOB_MAX_FILES)
        return error_set(error, FERRULE_INVALID, "a job has at most %d files; send several",
                         JOB_MAX_FILES);
    for (size_t i = 0; i < request->n_files; i++)
        if (!job_name_is_valid(request->files[i]->name))
            return error_set(error, FERRULE_INVALID,
                             "a job's file is named \"%.100s\"; write a relative path in UTF-8, "
                             "without \"..\", of up to 1,024 bytes and 64 parts",
                             request->files[i]->name);
    return check_size(request, error);
}

static bool append(bus *link, const char *subject, bytes data, ferrule_error *error)
{
    return stream_append(link, subject, data, &(uint64_t){STREAM_ANY}, error) == STREAM_STORED;
}

static bool put_parcel(bus *link, job_stream heads, job_stream pieces, const char *key,
                       const void *message, ferrule_error *error)
{
    g_autoptr(GByteArray) whole = message_pack(message);
    bytes_reader reader = {.rest = bytes_of_array(whole)};
    pb_parcel parcel = pb_parcel_empty();
    parcel.head = field_of_bytes(bytes_read(&reader, MIN(reader.rest.size, PIECE_BYTES)));
    while (reader.rest.size) {
        g_autofree char *subject = g_strdup_printf("%s%s.%u", pieces.prefix, key, ++parcel.pieces);
        if (!append(link, subject, bytes_read(&reader, MIN(reader.rest.size, PIECE_BYTES)), error))
            return false;
    }
    g_autofree char *subject = g_strconcat(heads.prefix, key, NULL);
    g_autoptr(GByteArray) packed = message_pack(&parcel);
    return append(link, subject, bytes_of_array(packed), error);
}

static void *take_within(void *budget, size_t size)
{
    size_t *left = budget;
    if (size > *left)
        return NULL;
    *left -= size;
    return g_malloc(size);
}

static void give_back(void *budget G_GNUC_UNUSED, void *memory)
{
    g_free(memory);
}

/* An empty file is two bytes on the wire and a hundred in memory, so what a message may grow to is
 * bounded before its files can be counted. */
static void *unpack_bounded(const ProtobufCMessageDescriptor *descriptor, const GByteArray *whole)
{
    enum { BYTES_FOR_A_FILE = 400 };
    size_t budget = whole->len + (size_t)JOB_MAX_FILES * BYTES_FOR_A_FILE;
    return protobuf_c_message_unpack(descriptor,
                                     &(ProtobufCAllocator){take_within, give_back, &budget},
                                     whole->len, whole->data);
}

static void *open_parcel(bus *link, job_stream pieces, const char *key, const natsMsg *head,
                         const ProtobufCMessageDescriptor *descriptor, ferrule_error *error)
{
    g_autoptr(pb_parcel) parcel = pb_parcel_unpack(bus_data(head));
    bool sound = parcel && parcel->pieces < MAX_PIECES;
    g_autoptr(GByteArray) whole = buffer_copy(sound ? bytes_of_field(parcel->head) : (bytes){0});
    for (uint32_t index = 1; sound && index <= parcel->pieces; index++) {
        g_autofree char *subject = g_strdup_printf("%s%s.%u", pieces.prefix, key, index);
        g_autoptr(natsMsg) piece = stream_get_direct(link, pieces.name, subject, error);
        if (!piece)
            return NULL;
        buffer_append(whole, bus_data(piece));
        sound = whole->len <= JOB_MAX_BYTES;
    }
    void *message = sound ? unpack_bounded(descriptor, whole) : NULL;
    if (!message)
        error_format(error, FERRULE_INVALID,
                     "it is not a Parcel that holds a %s of up to %d MB and %d files",
                     descriptor->short_name, JOB_MAX_BYTES >> 20, JOB_MAX_FILES);
    return message;
}

static void drop_pieces(const job_queue *queue, const char *key)
{
    g_autofree char *subject = g_strconcat(queue->uploads.prefix, key, ".*", NULL);
    G_GNUC_UNUSED bool dropped = /* or else they are swept up */
        stream_purge(queue->link, queue->uploads.name, subject, 0, NULL);
}

bool job_queue_put_request(const job_queue *queue, const char *key, const pb_job_request *request,
                           ferrule_error *error)
{
    if (put_parcel(queue->link, queue->jobs, queue->uploads, key, request, error))
        return true;
    /* Only a worker may remove the pieces that were stored, and it does so for a job that fails. */
    pb_parcel remains = pb_parcel_empty();
    remains.pieces = MAX_PIECES;
    g_autofree char *subject = g_strconcat(queue->jobs.prefix, key, NULL);
    if (error->status == FERRULE_UNREACHABLE)
        bus_publish(queue->link, subject, NULL, &remains);
    return false;
}

pb_job_request *job_queue_get_request(const job_queue *queue, const char *key, const natsMsg *job,
                                      ferrule_error *error)
{
    g_autoptr(pb_job_request) request = open_parcel(queue->link, queue->uploads, key, job,
                                                    &ferrule__v1__job_request__descriptor, error);
    return request && job_check_request(request, error) ? g_steal_pointer(&request) : NULL;
}

void job_queue_drop_upload(const job_queue *queue, const char *key, const natsMsg *job)
{
    g_autoptr(pb_parcel) parcel = pb_parcel_unpack(bus_data(job));
    if (!parcel || parcel->pieces)
        drop_pieces(queue, key);
}

bool job_queue_put_result(const job_queue *queue, const char *key, const pb_job_result *result,
                          ferrule_error *error)
{
    return check_size(result, error) &&
           put_parcel(queue->link, queue->results, queue->results, key, result, error);
}

pb_job_result *job_queue_get_result(const job_queue *queue, const char *key, const natsMsg *heard)
{
    g_autofree char *subject = g_strconcat(queue->results.prefix, key, NULL);
    g_autoptr(natsMsg) stored =
        heard ? NULL : stream_get_direct(queue->link, queue->results.name, subject, NULL);
    return heard || stored ? open_parcel(queue->link, queue->results, key, heard ? heard : stored,
                                         &ferrule__v1__job_result__descriptor, NULL)
                           : NULL;
}
