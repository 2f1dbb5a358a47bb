#include "common/runtime/key_line.h"

#include "common/sdk/core/topic.h"

struct key_line {
    bus *link;
    char *inbox;
    bus_listener *replies, *notices;
    key_line_handler handle;
    void *context;
};

static void on_deliveries(void *context, natsMsg *taken)
{
    key_line *line = context;
    g_autoptr(natsMsg) message = taken;
    g_autoptr(pb_key_deliveries) all = pb_key_deliveries_unpack(bus_data(message));
    for (size_t i = 0; all && i < all->n_deliveries; i++)
        line->handle(line->context, all->deliveries[i]);
}

key_line *key_line_new(bus *link, uv_loop_t *loop, key_line_handler handle, void *context,
                       ferrule_error *error)
{
    key_line *line = g_new(key_line, 1);
    *line = (key_line){
        .link = link, .inbox = bus_new_inbox(link), .handle = handle, .context = context};
    if ((line->replies = bus_listen(link, loop, line->inbox, NULL, on_deliveries, line, error)) &&
        (line->notices =
             bus_listen(link, loop, SUBJECT_KEY_NOTICE, NULL, on_deliveries, line, error)))
        return line;
    key_line_free(line);
    return NULL;
}

void key_line_free(key_line *line)
{
    if (!line)
        return;
    bus_listener_free(line->notices);
    bus_listener_free(line->replies);
    g_free(line->inbox);
    g_free(line);
}

bool key_line_ask(key_line *line, bytes request)
{
    pb_key_request wrapper = pb_key_request_empty();
    wrapper.request = field_of_bytes(request);
    return bus_publish(line->link, SUBJECT_KEY_REQUEST, line->inbox, &wrapper);
}

void key_line_ask_for_notices(key_line *line)
{
    bus_publish_bytes(line->link, SUBJECT_KEY_ANNOUNCE, NULL, (bytes){0});
}

char *key_line_topic(const pb_key_delivery *delivery)
{
    return delivery->member ? g_strdup_printf(TOPIC_KEY_REPLY "%u", delivery->member)
                            : g_strdup(TOPIC_KEY_NOTICE);
}
