/* One TCP connection in a capture: what it speaks, and its MQTT packets. */
#ifndef CAPTURE_CONVERSATION_H
#define CAPTURE_CONVERSATION_H

#include "services/anomalyd/traffic/capture/capture.h"
#include "services/anomalyd/traffic/capture/segment.h"

typedef struct conversation conversation;

/* The first two are borrowed. `first` is only looked at, to be added afterwards. */
conversation *conversation_new(const capture_options *options, capture_summary *summary,
                               const tcp_segment *first);

/* Reads whatever it still holds, and frees it. */
void conversation_end(conversation *talk);

/* True once both ends have closed, or one has reset. */
bool conversation_add(conversation *talk, const tcp_segment *segment, int64_t time_us);

/* Whether the segment starts another connection between the same ends. */
bool conversation_is_replaced_by(const conversation *talk, const tcp_segment *segment);

size_t conversation_held_bytes(const conversation *talk);

#endif
