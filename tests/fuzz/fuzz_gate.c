/* What keyd is sent on gkd/request: by anyone, and by a member that asks for strange things. */
#include "tests/fuzz/fuzz_plant.h"

static gate_verdict admit(const plant *site, bytes message, gate_pass *pass)
{
    return gate_admit(site->door, site->state, message, site->now_ms, pass);
}

static void send_altered(const plant *site, bytes_reader *edits)
{
    bytes genuine = bytes_of_array(site->last_request);
    g_auto(spliced) message = splice_sample(genuine, edits);
    gate_pass pass;
    g_assert_true(admit(site, bytes_of_spliced(message), &pass) >= GATE_MALFORMED);
}

static void send_application(const plant *site, bytes certificates)
{
    pb_member *member = roster_edit_member(site->state, roster_member(site->state, 1));
    member->by_certificate = true;
    join_application application = {.member = 1, .certificates = certificates};
    uint8_t buffer[JOIN_MAX_APPLICATION];
    bytes_writer out = BYTES_WRITER(buffer);
    join_application_write(&application, &out);
    gate_pass pass;
    g_assert_true(admit(site, bytes_written(&out), &pass) >= GATE_MALFORMED);
}

static void send_authentic(const plant *site, const ferrule_member *member, bytes_reader *input)
{
    join_request request = {.member = member->who.number, .operation = bytes_read_u8(input) % 4};
    request.from_ms = bytes_read_time(input);
    request.until_ms = bytes_read_time(input);
    request.sender_count = bytes_read_u8(input) % (JOIN_MAX_SENDERS + 1);
    for (size_t i = 0; i < request.sender_count; i++)
        request.senders[i] = bytes_read_u8(input);
    bytes_read_into(input, &request.new_keys, sizeof request.new_keys);
    crypto_random(request.nonce, sizeof request.nonce);
    memcpy(request.challenge, member->exchange.challenge, sizeof request.challenge);
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer out = BYTES_WRITER(buffer);
    g_assert_true(join_request_seal(&request, &member->exchange.pair, &out));

    gate_pass pass;
    if (admit(site, bytes_written(&out), &pass) != GATE_PASSED)
        return;
    policy rules = plant_policy(site);
    grant_head head;
    bytes_writer records = {.data = site->reply->data, .capacity = GRANTER_MAX_RECORDS};
    granter_answer(site->issuer, &rules, &pass, &head, &records);

    /* Whatever was asked, no key is of a slot outside the membership and one lease. */
    uint32_t now = grant_leaf_at(HOUR / SECOND, site->now_ms).index;
    bytes_reader reader = {.rest = bytes_written(&records)};
    for (grant_record record; grant_next_record(&reader, &record);) {
        grant_key key;
        if (record.type != GRANT_KEY || !grant_parse_key(record.value, &key))
            continue;
        key_position at = key.node.position;
        g_assert_true((uint64_t)at.index << (KEY_TREE_MAX_HEIGHT - at.depth) >= now &&
                      key_tree_last_leaf(KEY_TREE_MAX_HEIGHT, at) <= now + 24);
    }
    g_assert_false(records.failed || reader.failed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_plant *line = fuzz_plant_get();
    bytes_reader input = {.rest = {data, size}};
    uint8_t choice = bytes_read_u8(&input) % 4;
    if (choice == 0)
        send_altered(line->site, &input);
    else if (choice == 1)
        send_application(line->site, input.rest);
    else
        send_authentic(line->site, (choice == 2 ? line->sensor : line->scada)->member, &input);
    roster_undo(line->site->state);
    return 0;
}
