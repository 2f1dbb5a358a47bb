/* Telling frames from plaintext, without a key. */
#ifndef RUNTIME_SHAPE_H
#define RUNTIME_SHAPE_H

#include "common/sdk/core/frame.h"

/* frame_parse, and stricter. No text parses as a frame, but a MessagePack map or a CBOR array
 * starts like one, and some would pass. They seldom also have a generation under 2^24 and a date
 * before the year 2248, as every real frame does. */
static inline ferrule_reason shape_of(bytes payload, frame_view *view)
{
    ferrule_reason reason = frame_parse(payload, view);
    if (reason == FERRULE_MALFORMED || reason == FERRULE_OVERSIZED)
        return reason;
    return view->header.generation >> 24 || view->header.time_ms >> 43 ? FERRULE_MALFORMED : reason;
}

#endif
