#include "common/runtime/bus_member.h"

#include "common/runtime/key_line.h"
#include "common/runtime/timer.h"

enum { TICK_MS = 100 };

struct bus_member {
    bus *link;
    ferrule_member *member;
    key_line *keyd;
    timer *tick;
    uint64_t epoch;
};

static void send_key_request(void *context, const uint8_t *message, size_t size)
{
    key_line_ask(((bus_member *)context)->keyd, (bytes){message, size});
}

static void on_delivery(void *context, const pb_key_delivery *delivery)
{
    bus_member *joined = context;
    if (delivery->member && delivery->member != ferrule_member_number(joined->member))
        return;
    for (size_t i = 0; i < delivery->n_messages; i++)
        ferrule_member_key_message(joined->member, clock_wall_ms(), delivery->messages[i].data,
                                   delivery->messages[i].len);
}

static void tick(void *context)
{
    bus_member *joined = context;
    if (joined->epoch != bus_epoch(joined->link)) {
        joined->epoch = bus_epoch(joined->link);
        ferrule_member_refresh(joined->member, clock_wall_ms());
    }
    ferrule_member_tick(joined->member, clock_wall_ms());
}

bus_member *bus_member_new(bus *link, uv_loop_t *loop, const char *identity_path,
                           const ferrule_member_options *options, ferrule_error *error)
{
    bus_member *joined = g_new(bus_member, 1);
    *joined = (bus_member){.link = link, .epoch = bus_epoch(link)};
    ferrule_member_options completed = *options;
    completed.send_key_request = send_key_request;
    completed.transport = joined;
    if (!(joined->member = ferrule_member_new(identity_path, &completed, clock_wall_ms(), error)) ||
        !(joined->keyd = key_line_new(link, loop, on_delivery, joined, error))) {
        bus_member_free(joined);
        return NULL;
    }
    joined->tick = timer_new(loop, TICK_MS, tick, joined);
    timer_hurry(joined->tick);
    return joined;
}

void bus_member_free(bus_member *joined)
{
    if (!joined)
        return;
    timer_free(joined->tick);
    key_line_free(joined->keyd);
    ferrule_member_free(joined->member);
    g_free(joined);
}

ferrule_member *bus_member_get(const bus_member *joined)
{
    return joined->member;
}
