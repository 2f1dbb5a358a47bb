/* What a broker can send a member: frames and key messages. Nothing altered may take effect. */
#include "tests/fuzz/fuzz_plant.h"

static void receive_frame(const fuzz_plant *line, const parcel *sample, bytes_reader *edits)
{
    ferrule_member *member = line->scada->member;
    bytes genuine = {sample->frame, sample->size};
    g_auto(spliced) frame = splice_sample(genuine, edits);
    uint64_t delivered = member->statistics.delivered;
    ferrule_member_receive(member, line->site->now_ms, sample->topic, frame.data, frame.size, true);
    g_assert_true(member->statistics.delivered == delivered + !splice_changed(frame, genuine));
}

static void receive_on_topic(const fuzz_plant *line, bytes text)
{
    ferrule_member *member = line->scada->member;
    g_autofree char *topic = g_strndup((const char *)text.data, text.size);
    uint64_t delivered = member->statistics.delivered;
    ferrule_member_receive(member, line->site->now_ms, topic, line->frame->frame, line->frame->size,
                           true);
    g_assert_true(member->statistics.delivered ==
                  delivered + (strcmp(topic, line->frame->topic) == 0));
}

/* The sample answers the member's outstanding request, or is a notice. */
static void receive_key_message(const fuzz_plant *line, bool notice, bytes_reader *edits)
{
    ferrule_member *member = line->scada->member;
    plant *site = line->site;
    ferrule_member_refresh(member, site->now_ms);
    gate_pass pass = {.request = member->exchange.request, .pair = member->exchange.pair};
    g_autoptr(pb_key_delivery) reply =
        gate_seal_reply(&pass, (bytes){(uint8_t[GRANT_HEAD_SIZE]){GRANT_REVOKED}, GRANT_HEAD_SIZE});
    g_autoptr(pb_key_deliveries) notices = granter_notices(site->issuer, site->state, true, 1);
    bytes genuine = bytes_of_field((notice ? notices->deliveries[0] : reply)->messages[0]);
    g_auto(spliced) message = splice_sample(genuine, edits);
    if (splice_changed(message, genuine))
        ferrule_member_key_message(member, site->now_ms, message.data, message.size);
    const keychain_group *group = keychain_group_covering(&member->chain, line->frame->topic);
    g_assert_true(group && group->announced <= group->manifest.generation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_plant *line = fuzz_plant_get();
    bytes_reader input = {.rest = {data, size}};
    uint8_t choice = bytes_read_u8(&input) % 5;
    line->site->keyd_is_down = true;
    if (choice == 0)
        receive_frame(line, line->frame, &input);
    else if (choice == 4) /* of a burst whose signature the member remembers */
        receive_frame(line, line->burst[G_N_ELEMENTS(line->burst) - 1], &input);
    else if (choice == 1)
        receive_on_topic(line, input.rest);
    else
        receive_key_message(line, choice == 2, &input);
    ledger *book = &line->scada->member->book;
    while (book->held.head)
        ledger_release(book, book->held.head->data);
    device_heard(line->scada);
    return 0;
}
