#include "services/anomalyd/sim/covert.h"

/* The first letter of the last level that has two cases, outside any {n}; or NULL. */
static const char *carrier_of(const char *topic)
{
    const char *slash = strrchr(topic, '/');
    for (const char *at = slash ? slash + 1 : topic; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (g_str_has_prefix(at, "{n}"))
            at += 2;
        else if (g_unichar_tolower(letter) != g_unichar_toupper(letter))
            return at;
    }
    return NULL;
}

bool covert_suits(sim_channel channel, const char *topic)
{
    return channel != CHANNEL_CASE || carrier_of(topic);
}

char *covert_topic(sim_channel channel, const char *topic, bool bit)
{
    if (channel != CHANNEL_CASE)
        return g_strconcat(topic, channel == CHANNEL_TIMING ? "" : bit ? "_1" : "_0", NULL);
    const char *carrier = carrier_of(topic);
    gunichar letter = g_utf8_get_char(carrier);
    GString *spelt = g_string_new_len(topic, carrier - topic);
    g_string_append_unichar(spelt, bit ? g_unichar_tolower(letter) : g_unichar_toupper(letter));
    return g_string_free(g_string_append(spelt, g_utf8_next_char(carrier)), FALSE);
}

int covert_bit(const char *message, uint64_t index)
{
    uint8_t byte = (uint8_t)message[index / 8];
    return byte ? byte >> (7 - index % 8) & 1 : -1;
}

covert_receiver *covert_receiver_new(sim_channel channel, const char *topic, double interval_us)
{
    covert_receiver *receiver = g_new(covert_receiver, 1);
    *receiver = (covert_receiver){
        .channel = channel,
        .topics = {covert_topic(channel, topic, false), covert_topic(channel, topic, true)},
        .interval_us = interval_us,
        .text = g_string_new(NULL)};
    return receiver;
}

void covert_receiver_free(covert_receiver *receiver)
{
    g_string_free(receiver->text, TRUE);
    g_free(receiver->topics[0]);
    g_free(receiver->topics[1]);
    g_free(receiver);
}

void covert_receive(covert_receiver *receiver, bytes topic, int64_t time_us)
{
    const char *of_one = receiver->topics[1];
    bool bit = topic.size == strlen(of_one) && memcmp(topic.data, of_one, topic.size) == 0;
    double gap_us = (double)(time_us - receiver->last_us);
    receiver->last_us = time_us;
    if (receiver->channel == CHANNEL_TIMING) {
        if (receiver->heard++ == 0)
            return;
        bit = gap_us > receiver->interval_us * (1 + COVERT_LONG_GAP) / 2;
    }
    GString *text = receiver->text;
    if (receiver->bits++ % 8 == 0)
        g_string_append_c(text, 0);
    text->str[text->len - 1] = (char)((uint8_t)text->str[text->len - 1] << 1 | bit);
}

char *covert_decoded(const covert_receiver *receiver)
{
    return g_utf8_make_valid(receiver->text->str, (gssize)(receiver->bits / 8));
}
