#include "services/anomalyd/traffic/capture/reassembly.h"

/* Past any of these, the missing segment is taken to have slipped by the capture. */
enum { MAX_EARLY_SEGMENTS = 1024, MAX_EARLY_BYTES = 4 << 20, MAX_WAIT_US = 3 * 1000 * 1000 };

typedef struct {
    uint32_t sequence;
    size_t size, uncaptured;
    int64_t time_us;
    uint8_t data[];
} held;

static int32_t distance(uint32_t from, uint32_t to)
{
    return (int32_t)(to - from);
}

/* Leaves out whatever was handed over before. */
static void hand_over(reassembly *stream, uint32_t sequence, bytes data, size_t uncaptured,
                      reassembly_sink sink)
{
    int64_t ahead = distance(stream->next, sequence);
    size_t lost = (size_t)MAX(ahead, 0), repeated = (size_t)MAX(-ahead, 0);
    size_t whole = data.size + uncaptured;
    if (repeated >= whole)
        return;
    bytes_reader fresh = {.rest = data};
    bytes_read(&fresh, MIN(repeated, data.size));
    stream->next = sequence + (uint32_t)whole;
    sink.take(sink.context, lost, fresh.rest);
    if (uncaptured)
        sink.take(sink.context, MIN(uncaptured, whole - repeated), (bytes){0});
}

static void release_first(reassembly *stream, reassembly_sink sink)
{
    g_autofree held *first = g_queue_pop_head(&stream->early);
    stream->early_bytes -= first->size;
    hand_over(stream, first->sequence, (bytes){first->data, first->size}, first->uncaptured, sink);
}

static void hold(reassembly *stream, uint32_t sequence, const tcp_segment *segment, int64_t time_us)
{
    held *copy = g_malloc(sizeof *copy + segment->data.size);
    *copy = (held){sequence, segment->data.size, segment->uncaptured, time_us};
    memcpy(copy->data, segment->data.data, copy->size);
    GList *before = stream->early.tail;
    while (before && distance(sequence, ((held *)before->data)->sequence) > 0)
        before = before->prev;
    g_queue_insert_after(&stream->early, before, copy);
    stream->early_bytes += copy->size;
}

static bool is_due(const reassembly *stream, int64_t time_us)
{
    const held *first = stream->early.head->data;
    return distance(stream->next, first->sequence) <= 0 ||
           stream->early.length > MAX_EARLY_SEGMENTS || stream->early_bytes > MAX_EARLY_BYTES ||
           time_us - first->time_us > MAX_WAIT_US;
}

void reassembly_add(reassembly *stream, const tcp_segment *segment, int64_t time_us,
                    reassembly_sink sink)
{
    bool opens = segment->flags & TCP_SYN, is_empty = segment->data.size + segment->uncaptured == 0;
    uint32_t sequence = segment->sequence + opens;
    if (!stream->started && (opens || !is_empty)) {
        stream->started = true;
        stream->next = sequence;
    }
    if (!is_empty && distance(stream->next, sequence) > 0)
        hold(stream, sequence, segment, time_us);
    else if (!is_empty)
        hand_over(stream, sequence, segment->data, segment->uncaptured, sink);
    while (stream->early.length && is_due(stream, time_us))
        release_first(stream, sink);
}

void reassembly_acknowledge(reassembly *stream, uint32_t sequence, reassembly_sink sink)
{
    for (const held *first; (first = g_queue_peek_head(&stream->early));) {
        if (distance(first->sequence, sequence) < 0 && distance(first->sequence, stream->next) < 0)
            return;
        release_first(stream, sink);
    }
}

void reassembly_flush(reassembly *stream, reassembly_sink sink)
{
    while (stream->early.length)
        release_first(stream, sink);
}
