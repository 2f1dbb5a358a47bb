#include "common/sdk/core/topic.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/enrolment.h"

typedef struct {
    char *topics, *out, *password_file;
    admin_broker_config broker;
} device_options;

static bool provision(command_line *line, void *context, ferrule_error *error)
{
    device_options *given = context;
    const char *name = line->operands[0];
    if (!given->out || !given->broker.url || !given->topics ||
        !topic_filter_is_valid(given->topics))
        return error_set(error, FERRULE_INVALID,
                         "give --out, the adaptor's local --broker, and a filter for --topics");
    if (!identity_name_is_valid(name))
        return error_set(error, FERRULE_INVALID, "\"%.80s\" cannot name a device; write %s", name,
                         config_check_name(name));
    g_autofree char *password = NULL;
    if (!enrolment_check_new_path(given->out, error) ||
        !command_read_secret(given->password_file, "FERRULE_BROKER_PASSWORD", &password, error))
        return false;
    admin_broker_config broker = given->broker;
    broker.password = broker.username ? password : NULL;

    /* It belongs to no deployment, so its frames can never be taken for a group's. */
    g_auto(identity) who = {.kind = IDENTITY_SEND_ONLY, .topics = g_strdup(given->topics)};
    g_strlcpy(who.name, name, sizeof who.name);
    crypto_random(who.deployment, sizeof who.deployment);
    crypto_random(who.secret, sizeof who.secret);
    crypto_random(&who.number, sizeof who.number);
    who.number |= UINT32_C(1) << 31;
    if (!enrolment_describe_broker(&broker, &who, error) || !identity_save(given->out, &who, error))
        return false;
    command_report(line, json_pack("{ss sI}", "name", name, "number", (json_int_t)who.number),
                   "wrote %s; give a copy to the device, and list it under its adaptor's devices",
                   given->out);
    return true;
}

static int add_command(int argc, char **argv)
{
    device_options given = {0};
    const GOptionEntry options[] = {
        {"topics", 0, 0, G_OPTION_ARG_STRING, &given.topics, "The topics that it may send on",
         "FILTER"},
        {"broker", 0, 0, G_OPTION_ARG_STRING, &given.broker.url, "The adaptor's local broker",
         "URL"},
        {"cafile", 0, 0, G_OPTION_ARG_FILENAME, &given.broker.ca_file,
         "That broker's certificate authority", "FILE"},
        {"username", 0, 0, G_OPTION_ARG_STRING, &given.broker.username, "Its login there", "NAME"},
        {"password-file", 0, 0, G_OPTION_ARG_FILENAME, &given.password_file,
         "That login's password (or $FERRULE_BROKER_PASSWORD)", "FILE"},
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &given.out, "Where its identity goes", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule device add", "NAME",
        "Makes the long-term key of a device that can only send. It never holds a group's key:\n"
        "an adaptor opens its frames and seals them again.",
        "ferrule device add meter-3 --topics 'line1/meter-3/#' --broker mqtt://10.0.0.5 --out "
        "meter-3.identity",
        options};
    return command_run(&syntax, argc, argv, provision, &given);
}

int device_command(int argc, char **argv)
{
    static const command commands[] = {{"add", "Make the key of a send-only device", add_command},
                                       {0}};
    return command_dispatch("ferrule device", commands, argc, argv);
}
