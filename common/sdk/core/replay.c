#include "common/sdk/core/replay.h"

replay_id replay_identify(const frame_place *place, const frame_header *header)
{
    uint8_t buffer[13], digest[CRYPTO_DIGEST_SIZE];
    bytes_writer numbers = BYTES_WRITER(buffer);
    bytes_write_number(&numbers, header->sender, 4);
    bytes_write_number(&numbers, header->key_id, 8);
    bytes_write_number(&numbers, header->clockless, 1);
    crypto_digest(digest, (bytes[]){bytes_written(&numbers), bytes_of_text(place->topic)}, 2);

    replay_id id;
    bytes_reader reader = {.rest = {digest, sizeof digest}};
    bytes_read_into(&reader, id.digest, sizeof id.digest);
    id.bucket_hash = bytes_read_u32(&reader);

    /* Floors are per group too: where senders go unsigned, any reader can pose as any of them. Boot
     * counters have floors apart from times. */
    bytes group = bytes_of_text(place->group);
    crypto_digest(digest, &group, 1);
    reader = (bytes_reader){.rest = {digest, sizeof digest}};
    id.floor_index =
        (2 * (bytes_read_u32(&reader) + header->sender) + header->clockless) % REPLAY_FLOORS;
    return id;
}

static replay_record *bucket_of(const replay_table *table, const replay_id *id)
{
    return table->records + (size_t)(id->bucket_hash % table->buckets) * REPLAY_WAYS;
}

replay_record *replay_find(const replay_table *table, const replay_id *id)
{
    replay_record *bucket = bucket_of(table, id);
    for (replay_record *record = bucket; record < bucket + REPLAY_WAYS; record++)
        if (memcmp(record->id.digest, id->digest, sizeof id->digest) == 0 && record->seen)
            return record;
    return NULL;
}

/* A sender's generation never falls as its counter rises. If a newer generation arrives with a
 * counter already used, the older frames were forged by someone who has since lost the group's key,
 * and the window starts again without them. */
static bool supersedes(const replay_record *record, const frame_header *header)
{
    return header->generation > record->generation && header->counter <= record->highest;
}

replay_verdict replay_check(const replay_table *table, const replay_id *id,
                            const replay_record *record, const frame_header *header)
{
    if (header->time_ms <= (record ? record->floor_ms : table->floors[id->floor_index]))
        return (replay_verdict){0};
    if (!record || supersedes(record, header))
        return (replay_verdict){.fresh = true};
    if (header->generation < record->oldest_generation)
        return (replay_verdict){0};
    if (header->counter > record->highest)
        return (replay_verdict){.fresh = header->generation >= record->generation,
                                .missed = header->counter - record->highest - 1};
    uint32_t behind = record->highest - header->counter;
    return (replay_verdict){.fresh = behind < REPLAY_WINDOW && !(record->seen >> behind & 1),
                            .out_of_order = true,
                            .fills_gap = header->counter > record->lowest};
}

static bool is_clockless(const replay_record *record)
{
    return record->id.floor_index % 2;
}

/* A floor silences a device without a clock until it next boots, so those are evicted only once
 * they hold most of the bucket. */
static replay_record *make_room(replay_table *table, const replay_id *id)
{
    replay_record *bucket = bucket_of(table, id), *quietest = bucket;
    size_t clockless = 0;
    for (replay_record *record = bucket; record < bucket + REPLAY_WAYS; record++) {
        if (!record->seen)
            return record;
        clockless += is_clockless(record);
    }
    bool evict_clockless = clockless > REPLAY_WAYS / 2;
    for (replay_record *record = bucket; record < bucket + REPLAY_WAYS; record++)
        if (is_clockless(record) == evict_clockless &&
            (is_clockless(quietest) != evict_clockless || record->newest_ms < quietest->newest_ms))
            quietest = record;
    int64_t *floor = &table->floors[quietest->id.floor_index % REPLAY_FLOORS];
    if (quietest->newest_ms > *floor)
        *floor = quietest->newest_ms;
    return quietest;
}

void replay_insert(replay_table *table, const replay_record *saved)
{
    *make_room(table, &saved->id) = *saved;
}

void replay_commit(replay_table *table, const replay_id *id, replay_record *record,
                   const frame_header *header)
{
    if (!record) {
        replay_insert(table, &(replay_record){.id = *id,
                                              .seen = 1,
                                              .newest_ms = header->time_ms,
                                              .floor_ms = table->floors[id->floor_index],
                                              .highest = header->counter,
                                              .generation = header->generation,
                                              .lowest = header->counter});
        return;
    }
    if (supersedes(record, header)) {
        record->oldest_generation = record->generation = header->generation;
        record->lowest = record->highest = header->counter;
        record->seen = 1;
    } else if (header->counter > record->highest) {
        uint32_t ahead = header->counter - record->highest;
        record->seen = (ahead < REPLAY_WINDOW ? record->seen << ahead : 0) | 1;
        record->highest = header->counter;
        record->generation = header->generation;
    } else {
        record->seen |= UINT64_C(1) << (record->highest - header->counter);
    }
    if (header->time_ms > record->newest_ms)
        record->newest_ms = header->time_ms;
}
