/* Puts one direction of a TCP connection back in order. */
#ifndef CAPTURE_REASSEMBLY_H
#define CAPTURE_REASSEMBLY_H

#include <glib.h>

#include "services/anomalyd/traffic/capture/segment.h"

/* Starts as zeros. */
typedef struct {
    bool started;
    uint32_t next;
    GQueue early; /* segments that wait for an earlier one */
    size_t early_bytes;
} reassembly;

typedef struct {
    /* `lost` bytes that will never be known came just before `data`, which may be empty. */
    void (*take)(void *context, size_t lost, bytes data);
    void *context;
} reassembly_sink;

void reassembly_add(reassembly *stream, const tcp_segment *segment, int64_t time_us,
                    reassembly_sink sink);

/* The other end has all that comes before `sequence`, so what is missing there slipped by the
 * capture, and will not be sent again. */
void reassembly_acknowledge(reassembly *stream, uint32_t sequence, reassembly_sink sink);

/* Gives up on what is missing, and hands over the rest. Nothing is then held. */
void reassembly_flush(reassembly *stream, reassembly_sink sink);

#endif
