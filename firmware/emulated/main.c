/* A device that does as it is told through its modem, and says what happens. It links both
 * protocols and every call, so that its size is the most that the library needs. */
#include <stdlib.h>
#include <string.h>

#include "firmware/emulated/board.h"

static ferrule_device device;
static ferrule_device_topic topics[2];
static ferrule_device_options options;
static ferrule_device_port port;

static void print(const char *text)
{
    board_ask_modem(MODEM_PRINT, text, strlen(text), NULL, 0);
}

static void say(const char *what, const char *detail)
{
    print(what);
    print(detail);
    print("\n");
}

static void say_number(const char *what, uint32_t number)
{
    char text[11];
    say(what, utoa(number, text, 10));
}

static void on_message(void *context, const ferrule_message *message)
{
    print(message->last_known ? "last known from " : "message from ");
    print(message->sender);
    say(": ", (const char *)message->payload);
}

static void on_refusal(void *context, const char *topic, ferrule_reason reason)
{
    say("refused: ", ferrule_reason_name(reason));
}

static void on_trouble(void *context, ferrule_device_status trouble)
{
    say("trouble: ", ferrule_device_explain(trouble));
}

static const char *next_setting(const char **rest)
{
    const char *text = *rest;
    *rest += strlen(text) + 1;
    return text;
}

static uint32_t next_number(const char **rest)
{
    uint32_t number = 0;
    for (const char *digit = next_setting(rest); *digit; digit++)
        number = 10 * number + (uint32_t)(*digit - '0');
    return number;
}

/* In the order in which tests/rig/board.py writes them. */
static void read_settings(void)
{
    const char *rest = board_settings;
    options.identity.name = next_setting(&rest);
    options.identity.member = next_number(&rest);
    options.identity.kind = next_setting(&rest);
    options.identity.deployment = next_setting(&rest);
    options.identity.keyd = next_setting(&rest);
    options.identity.secret = next_setting(&rest);
    options.username = next_setting(&rest);
    options.password = next_setting(&rest);
    options.protocol = next_number(&rest) ? &ferrule_device_mqtt_sn : &ferrule_device_mqtt;
    topics[0].name = next_setting(&rest);
    topics[0].predefined_id = (uint16_t)next_number(&rest);
    topics[1] = (ferrule_device_topic){.name = next_setting(&rest), .subscribe = true};
    port = board_port;
    port.entropy = next_number(&rest) ? port.entropy : NULL;

    options.port = &port;
    options.topics = topics;
    options.topic_count = *topics[1].name ? 2 : 1;
    options.on_message = on_message;
    options.on_refusal = on_refusal;
    options.on_trouble = on_trouble;
}

static void obey(const char *command, size_t size)
{
    switch (command[0]) {
    case 'p':
        say("publish: ",
            ferrule_device_explain(ferrule_device_publish(&device, topics[0].name, command + 1,
                                                          size - 1, FERRULE_DEVICE_CONFIRM)));
        break;
    case 's':
        ferrule_device_sleep(&device, 600);
        break;
    case 'w':
        ferrule_device_wake(&device);
        break;
    case 't':
        say_number("time: ", (uint32_t)(ferrule_device_time(&device) / 1000));
        break;
    case 'm':
        say_number("stack: ", board_stack_used());
        break;
    default:
        board_restart();
    }
}

/* Not inlined, so that the command is not on the stack while the device is polled. */
__attribute__((noinline)) static void await_command(void)
{
    char command[2 + FERRULE_DEVICE_MAX_PAYLOAD];
    int size = board_ask_modem(MODEM_WAIT, NULL, 0, command, sizeof command);
    if (size > 0)
        obey(command, (size_t)size);
}

int main(void)
{
    read_settings();
    ferrule_device_status last = ferrule_device_start(&device, &options);
    say("start: ", ferrule_device_explain(last));
    for (bool started = last == FERRULE_DEVICE_OK;; await_command()) {
        ferrule_device_status status = started ? ferrule_device_poll(&device) : last;
        if (status != last)
            say("status: ", ferrule_device_explain(status));
        last = status;
    }
}
