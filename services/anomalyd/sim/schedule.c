#include "services/anomalyd/sim/schedule.h"

#include <math.h>

#include "common/ml/random.h"

enum { MAX_ACTORS = 1000 * 1000 };

/* One device of a part. */
typedef struct {
    double next_us;
    guint order; /* settles ties */
    guint seat;
    const sim_part *part;
    random_source random;
    char *topics[2]; /* for a bit of 0 and of 1; an honest device has only the first */
    uint64_t sent;
    double level; /* of its readings */
} actor;

struct sim_schedule {
    const sim_scenario *scenario;
    GPtrArray *seats;
    GPtrArray *actors; /* a binary heap, the soonest first */
    GString *topic, *payload;
    uint64_t serial;
};

sim_seat *sim_seat_new(char *id, const sim_part *part)
{
    sim_seat *seat = g_new(sim_seat, 1);
    *seat = (sim_seat){id, part, g_array_new(FALSE, FALSE, sizeof(sim_filter)), NULL};
    return seat;
}

void sim_seat_free(sim_seat *seat)
{
    for (guint i = 0; i < seat->filters->len; i++)
        g_free(g_array_index(seat->filters, sim_filter, i).filter);
    g_array_unref(seat->filters);
    g_clear_pointer(&seat->receiver, covert_receiver_free);
    g_free(seat->id);
    g_free(seat);
}

static void actor_free(void *data)
{
    actor *device = data;
    g_free(device->topics[0]);
    g_free(device->topics[1]);
    g_free(device);
}

static bool is_sooner(const actor *one, const actor *other)
{
    return one->next_us != other->next_us ? one->next_us < other->next_us
                                          : one->order < other->order;
}

static void sift_down(GPtrArray *heap, guint index)
{
    actor **all = (actor **)heap->pdata, *moving = all[index];
    for (guint child; (child = 2 * index + 1) < heap->len; index = child) {
        child += child + 1 < heap->len && is_sooner(all[child + 1], all[child]);
        if (!is_sooner(all[child], moving))
            break;
        all[index] = all[child];
    }
    all[index] = moving;
}

static const sim_line *line_at(const sim_part *part, size_t index)
{
    return &g_array_index(part->script, sim_line, index);
}

static double draw_exponential(actor *device)
{
    return -device->part->interval_us * log(1 - random_uniform(&device->random, 0, 1));
}

/* The quiet before a topic's first message and after its last is one more gap, as if the capture
 * went round. Without it, a topic that was heard in one burst would burst for ever. */
static double draw_empirical(actor *device)
{
    const sim_part *part = device->part;
    size_t count = part->script->len, index = random_below(&device->random, count);
    if (count == 1)
        return draw_exponential(device);
    if (index > 0)
        return (double)(line_at(part, index)->time_us - line_at(part, index - 1)->time_us);
    double span_us = (double)(line_at(part, count - 1)->time_us - line_at(part, 0)->time_us);
    return MAX(part->interval_us * (double)count - span_us, span_us / (double)(count - 1));
}

static double draw_gap(actor *device)
{
    const sim_part *part = device->part;
    switch (part->timing) {
    case TIMING_UNIFORM:
        return part->interval_us + part->spread_us * random_uniform(&device->random, -1, 1);
    case TIMING_EXPONENTIAL:
        return draw_exponential(device);
    case TIMING_NORMAL:
        return fabs(part->interval_us + part->spread_us * random_normal(&device->random));
    case TIMING_EMPIRICAL:
        return draw_empirical(device);
    default:
        return part->interval_us;
    }
}

/* The bit that its next message carries; -1 for none. */
static int next_bit(const actor *device)
{
    const sim_part *part = device->part;
    bool by_timing = part->channel == CHANNEL_TIMING;
    if (part->role != ROLE_COVERT || (by_timing && device->sent == 0))
        return -1;
    return covert_bit(part->message, device->sent - by_timing);
}

static void plan_next(const sim_schedule *schedule, actor *device)
{
    const sim_part *part = device->part;
    int bit = next_bit(device);
    if (part->timing == TIMING_REPLAYED)
        device->next_us = device->sent < part->script->len
                              ? (double)line_at(part, device->sent)->time_us
                              : INFINITY;
    else if (device->sent == 0) /* devices are out of step from the start */
        device->next_us =
            (double)part->start_us + draw_gap(device) * random_uniform(&device->random, 0, 1);
    else if (part->role == ROLE_COVERT && bit < 0)
        device->next_us = INFINITY;
    else
        device->next_us += draw_gap(device) + (part->channel == CHANNEL_TIMING && bit == 1) *
                                                  (COVERT_LONG_GAP - 1) * part->interval_us;
    if (device->next_us >= (double)MIN(part->end_us, schedule->scenario->duration_us))
        device->next_us = INFINITY;
}

static void fill_in(GString *text, const char *pattern, const char *mark, uint64_t number)
{
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" G_GUINT64_FORMAT, number);
    g_string_replace(g_string_assign(text, pattern), mark, digits, 0);
}

static guint seat_for(sim_schedule *schedule, GHashTable *by_id, const sim_part *part,
                      uint32_t number, const char *suffix)
{
    g_autofree char *id = part->count > 1
                              ? g_strdup_printf("sim-%s-%u%s", part->name, number, suffix)
                              : g_strconcat("sim-", part->name, suffix, NULL);
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(by_id, id));
    if (position)
        return position - 1;
    sim_seat *seat = sim_seat_new(g_steal_pointer(&id), part);
    g_ptr_array_add(schedule->seats, seat);
    g_hash_table_insert(by_id, seat->id, GUINT_TO_POINTER(schedule->seats->len));
    return schedule->seats->len - 1;
}

void sim_seat_subscribe(sim_seat *seat, const char *filter, uint8_t qos)
{
    const sim_filter entry = {g_strdup(filter), qos};
    g_array_append_val(seat->filters, entry);
}

static void cast(sim_schedule *schedule, GHashTable *by_id, const sim_part *part, uint32_t number,
                 uint64_t seed)
{
    fill_in(schedule->topic, part->topic, "{n}", number);
    const char *topic = part->script ? part->topic : schedule->topic->str;
    guint seat = seat_for(schedule, by_id, part, number, "");
    if (part->role == ROLE_SUBSCRIBER) {
        sim_seat_subscribe(schedule->seats->pdata[seat], topic, part->qos);
        return;
    }
    actor *device = g_new(actor, 1);
    *device = (actor){.order = schedule->actors->len, .seat = seat, .part = part, .random = {seed}};
    g_ptr_array_add(schedule->actors, device);
    device->level = random_uniform(&device->random, 20, 80);
    plan_next(schedule, device);
    if (part->role != ROLE_COVERT) {
        device->topics[0] = g_strdup(topic);
        return;
    }
    guint far_seat = seat_for(schedule, by_id, part, number, "+receiver");
    sim_seat *far_end = schedule->seats->pdata[far_seat];
    g_clear_pointer(&far_end->receiver, covert_receiver_free);
    far_end->receiver = covert_receiver_new(part->channel, topic, part->interval_us);
    for (size_t bit = 0; bit < 2; bit++) {
        device->topics[bit] = g_strdup(far_end->receiver->topics[bit]);
        if (bit == 0 || part->channel != CHANNEL_TIMING)
            sim_seat_subscribe(far_end, device->topics[bit], 0);
    }
}

sim_schedule *sim_schedule_new(const sim_scenario *scenario, ferrule_error *error)
{
    g_autoptr(sim_schedule) schedule = g_new(sim_schedule, 1);
    *schedule =
        (sim_schedule){.scenario = scenario,
                       .seats = g_ptr_array_new_with_free_func((GDestroyNotify)sim_seat_free),
                       .actors = g_ptr_array_new_with_free_func(actor_free),
                       .topic = g_string_new(NULL),
                       .payload = g_string_new(NULL)};
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    random_source seeds = {scenario->seed};
    for (guint i = 0; i < scenario->parts->len; i++) {
        const sim_part *part = &g_array_index(scenario->parts, sim_part, i);
        random_source of_part = {random_next(&seeds)};
        for (uint32_t number = 1; number <= part->count; number++) {
            cast(schedule, by_id, part, number, random_next(&of_part));
            if (schedule->seats->len > SIM_MAX_CLIENTS || schedule->actors->len > MAX_ACTORS) {
                error_format(error, FERRULE_INVALID,
                             "that is over 100000 clients or a million of their topics; use fewer");
                return NULL;
            }
        }
    }
    for (guint i = schedule->actors->len / 2; i-- > 0;)
        sift_down(schedule->actors, i);
    return g_steal_pointer(&schedule);
}

void sim_schedule_free(sim_schedule *schedule)
{
    g_string_free(schedule->payload, TRUE);
    g_string_free(schedule->topic, TRUE);
    g_ptr_array_unref(schedule->actors);
    g_ptr_array_unref(schedule->seats);
    g_free(schedule);
}

GPtrArray *sim_schedule_seats(const sim_schedule *schedule)
{
    return schedule->seats;
}

int64_t sim_schedule_peek(const sim_schedule *schedule)
{
    const actor *first = schedule->actors->len ? schedule->actors->pdata[0] : NULL;
    return first && isfinite(first->next_us) ? (int64_t)first->next_us : INT64_MAX;
}

/* Cuts the payload to size, or pads it with spaces. */
static bytes fit(GString *payload, size_t size)
{
    size_t length = payload->len;
    g_string_set_size(payload, size);
    if (size > length)
        memset(payload->str + length, ' ', size - length);
    return (bytes){(const uint8_t *)payload->str, size};
}

/* A noisy reading. Where there is room, it has an id, by which a delivery is timed. */
static bytes make_reading(sim_schedule *schedule, actor *device, size_t size)
{
    char text[64];
    unsigned hundredths = (unsigned)(100 * device->level + random_uniform(&device->random, 0, 30) +
                                     random_uniform(&device->random, 0, 30));
    int length =
        snprintf(text, sizeof text, "{\"value\":%u.%02u,\"id\":\"m%" G_GINT64_MODIFIER "x\"}",
                 hundredths / 100, hundredths % 100, schedule->serial);
    if ((size_t)length > size)
        snprintf(text, sizeof text, "%u.%02u", hundredths / 100, hundredths % 100);
    return fit(g_string_assign(schedule->payload, text), size);
}

static void compose(sim_schedule *schedule, actor *device, sim_message *message)
{
    const sim_part *part = device->part;
    if (part->script) {
        const sim_line *line =
            line_at(part, part->timing == TIMING_REPLAYED
                              ? device->sent
                              : random_below(&device->random, part->script->len));
        g_string_append_len(g_string_truncate(schedule->payload, 0),
                            (const char *)line->payload.data, (gssize)line->payload.size);
        message->payload = fit(schedule->payload, line->size);
        message->topic = line->topic;
        message->qos = line->qos;
        return;
    }
    size_t size =
        part->least_size + random_below(&device->random, part->most_size - part->least_size + 1);
    message->payload = make_reading(schedule, device, size);
    message->topic = device->topics[message->bit == 1];
    if (strstr(message->topic, "{i}")) {
        fill_in(schedule->topic, message->topic, "{i}", device->sent + 1);
        message->topic = schedule->topic->str;
    }
}

void sim_schedule_next(sim_schedule *schedule, sim_message *message)
{
    actor *device = schedule->actors->pdata[0];
    *message = (sim_message){.time_us = (int64_t)device->next_us,
                             .seat = device->seat,
                             .part = device->part,
                             .qos = device->part->qos,
                             .bit = next_bit(device)};
    compose(schedule, device, message);
    schedule->serial++;
    device->sent++;
    plan_next(schedule, device);
    sift_down(schedule->actors, 0);
}

static double mean_size(const sim_part *part)
{
    double sum = 0;
    if (!part->script)
        return (double)(part->least_size + part->most_size) / 2;
    for (guint i = 0; i < part->script->len; i++)
        sum += (double)line_at(part, i)->size;
    return sum / MAX(part->script->len, 1);
}

sim_volume sim_scenario_volume(const sim_scenario *scenario)
{
    sim_volume volume = {0};
    for (guint i = 0; i < scenario->parts->len; i++) {
        const sim_part *part = &g_array_index(scenario->parts, sim_part, i);
        int64_t length_us = MAX(MIN(part->end_us, scenario->duration_us) - part->start_us, 0);
        double each = part->timing == TIMING_REPLAYED ? part->script->len
                                                      : (double)length_us / part->interval_us;
        if (part->role == ROLE_COVERT)
            each = MIN(each, 8.0 * (double)strlen(part->message) + 1);
        if (part->role == ROLE_SUBSCRIBER)
            continue;
        volume.messages += each * part->count;
        volume.payload_bytes += each * part->count * mean_size(part);
    }
    return volume;
}
