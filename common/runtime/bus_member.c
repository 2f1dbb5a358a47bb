#include "common/runtime/bus_member.h"

#include "common/runtime/timer.h"

enum { TICK_MS = 100 };

struct bus_member {
    bus *link;
    ferrule_member *member;
    char *inbox;
    bus_listener *replies, *notices;
    timer *tick;
    uint64_t epoch;
};

static void send_key_request(void *context, const uint8_t *message, size_t size)
{
    bus_member *joined = context;
    pb_key_request request = pb_key_request_empty();
    request.request = field_of_bytes((bytes){message, size});
    bus_publish(joined->link, SUBJECT_KEY_REQUEST, joined->inbox, &request);
}

static void on_deliveries(void *context, natsMsg *taken)
{
    bus_member *joined = context;
    g_autoptr(natsMsg) message = taken;
    g_autoptr(pb_key_deliveries) all = pb_key_deliveries_unpack(bus_data(message));
    for (size_t i = 0; all && i < all->n_deliveries; i++) {
        const pb_key_delivery *delivery = all->deliveries[i];
        if (delivery->member && delivery->member != ferrule_member_number(joined->member))
            continue;
        for (size_t m = 0; m < delivery->n_messages; m++)
            ferrule_member_key_message(joined->member, clock_wall_ms(), delivery->messages[m].data,
                                       delivery->messages[m].len);
    }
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
    *joined = (bus_member){.link = link, .inbox = bus_new_inbox(link), .epoch = bus_epoch(link)};
    ferrule_member_options completed = *options;
    completed.send_key_request = send_key_request;
    completed.transport = joined;
    if (!(joined->member = ferrule_member_new(identity_path, &completed, clock_wall_ms(), error)) ||
        !(joined->replies =
              bus_listen(link, loop, joined->inbox, NULL, on_deliveries, joined, error)) ||
        !(joined->notices =
              bus_listen(link, loop, SUBJECT_KEY_NOTICE, NULL, on_deliveries, joined, error))) {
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
    bus_listener_free(joined->notices);
    bus_listener_free(joined->replies);
    ferrule_member_free(joined->member);
    g_free(joined->inbox);
    g_free(joined);
}

ferrule_member *bus_member_get(const bus_member *joined)
{
    return joined->member;
}
