#include "services/cli/bus_users.h"

#define READ(stream) ("$JS.API.STREAM.MSG.GET." stream)
#define MANAGE(stream) "$JS.API.STREAM.*." stream, READ(stream)
#define CREATE(stream) "$JS.API.STREAM.CREATE." stream, "$JS.API.STREAM.INFO." stream
#define FOLLOW(stream)                                                                             \
    "$JS.API.STREAM.INFO." stream, "$JS.API.CONSUMER.CREATE." stream,                              \
        "$JS.API.CONSUMER.MSG.NEXT." stream ".*"

#define WORK(service, SERVICE)                                                                     \
    SUBJECT_JOBS service ".>", SUBJECT_RESULTS service ".>", SUBJECT_INCIDENTS ">",                \
        CREATE(STREAM_INCIDENTS), CREATE(STREAM_JOBS SERVICE), CREATE(STREAM_RESULTS SERVICE),     \
        CREATE(STREAM_UPLOADS SERVICE), "$JS.API.STREAM.PURGE." STREAM_UPLOADS SERVICE,            \
        "$JS.API.DIRECT.GET." STREAM_UPLOADS SERVICE ".>",                                         \
        "$JS.API.DIRECT.GET." STREAM_RESULTS SERVICE ".>",                                         \
        "$JS.API.CONSUMER.DURABLE.CREATE." STREAM_JOBS SERVICE "." CONSUMER_WORKERS,               \
        "$JS.API.CONSUMER.INFO." STREAM_JOBS SERVICE "." CONSUMER_WORKERS,                         \
        "$JS.API.CONSUMER.MSG.NEXT." STREAM_JOBS SERVICE "." CONSUMER_WORKERS,                     \
        "$JS.ACK." STREAM_JOBS SERVICE ".>"

#define SUBMIT(service, SERVICE)                                                                   \
    SUBJECT_WORKERS service, SUBJECT_JOBS service ".USER.*", SUBJECT_UPLOADS service ".USER.*.*",  \
        "$JS.API.DIRECT.GET." STREAM_RESULTS SERVICE "." SUBJECT_RESULTS service ".USER.>"

#define RELAY                                                                                      \
    SUBJECT_KEY_REQUEST, SUBJECT_KEY_ANNOUNCE, SUBJECT_TELEMETRY "*", CREATE(STREAM_TELEMETRY),    \
        "$JS.API.STREAM.CREATE." STREAM_COMMANDS, FOLLOW(STREAM_COMMANDS)

/* In a subject, ".USER." stands for the user's name. */
typedef struct {
    const char *name;
    const char *const *publishes, *const *subscribes;
} bus_right;

static const bus_right rights[] = {
    {"service", LIST("_INBOX.>"), LIST(SUBJECT_STATUS)},
    {"keyd",
     LIST(SUBJECT_KEYS, SUBJECT_AUDIT, SUBJECT_KEY_NOTICE, SUBJECT_REFUSALS, MANAGE(STREAM_KEYS),
          MANAGE(STREAM_AUDIT)),
     LIST(SUBJECT_ADMIN, SUBJECT_KEY_REQUEST, SUBJECT_KEY_ANNOUNCE)},
    {"bridge", LIST(RELAY, "$JS.API.STREAM.UPDATE." STREAM_TELEMETRY), LIST(SUBJECT_KEY_NOTICE)},
    {"coap-edge", LIST(RELAY, SUBJECT_COMMANDS "*", FOLLOW(STREAM_TELEMETRY)),
     LIST(SUBJECT_KEY_NOTICE)},
    {"anomalyd",
     LIST(SUBJECT_KEY_REQUEST, SUBJECT_ANOMALYD_ALIVE, SUBJECT_INCIDENTS ">", SUBJECT_LEASES "*",
          SUBJECT_CHECKPOINTS ">", SUBJECT_REFUSALS, FOLLOW(STREAM_TELEMETRY),
          CREATE(STREAM_INCIDENTS), MANAGE(STREAM_LEASES), MANAGE(STREAM_CHECKPOINTS),
          CREATE(STREAM_MODELS), READ(STREAM_MODELS)),
     LIST(SUBJECT_KEY_NOTICE, SUBJECT_ANOMALYD_ALIVE, SUBJECT_REFUSALS)},
    {"vulnd", LIST(WORK("vulnd", "VULND")), LIST(SUBJECT_WORKERS "vulnd")},
    {"malxd", LIST(WORK("malxd", "MALXD")), LIST(SUBJECT_WORKERS "malxd")},

    {"alerts", LIST(FOLLOW(STREAM_INCIDENTS), FOLLOW(STREAM_ALERT_ORDERS)), NULL},
    {"vulnd-jobs", LIST(SUBMIT("vulnd", "VULND")), LIST(SUBJECT_RESULTS "vulnd.USER.*")},
    {"malxd-jobs", LIST(SUBMIT("malxd", "MALXD")), LIST(SUBJECT_RESULTS "malxd.USER.*")},
    {"read-only", LIST(SUBJECT_ADMIN, SUBJECT_STATUS, "$JS.API.STREAM.INFO.*", READ(STREAM_AUDIT)),
     NULL},
    {"admin",
     LIST(SUBJECT_KEY_REQUEST, SUBJECT_COMMANDS "*", SUBJECT_TELEMETRY "*", SUBJECT_ALERT_ORDERS,
          SUBJECT_MODELS ">", MANAGE(STREAM_MODELS), "$JS.API.STREAM.CREATE." STREAM_ALERT_ORDERS),
     LIST(SUBJECT_KEY_NOTICE)},
};

static const struct {
    const char *name;
    const char *const *rights;
} own_users[] = {
    {"keyd", LIST("service", "keyd")},
    {"bridge", LIST("service", "bridge")},
    {"coap-edge", LIST("service", "coap-edge")},
    {"anomalyd", LIST("service", "anomalyd")},
    {"vulnd", LIST("service", "vulnd")},
    {"malxd", LIST("service", "malxd")},
    {"forwarder", LIST("alerts")},
    {"admin", LIST("admin", "read-only", "alerts", "vulnd-jobs", "malxd-jobs")},
};

static void append_subjects(GString *list, const char *const *subjects)
{
    for (; subjects && *subjects; subjects++)
        g_string_append_printf(list, "\n        \"%s\"", *subjects);
}

static void append_user(GString *text, const char *user, const char *password,
                        const char *const *held)
{
    g_autoptr(GString) publish = g_string_new(NULL), subscribe = g_string_new(NULL);
    append_subjects(publish, LIST("_INBOX.USER.>")); /* an empty list would allow everything */
    append_subjects(subscribe, LIST("_INBOX.USER.>"));
    for (size_t i = 0; i < G_N_ELEMENTS(rights); i++) {
        if (!g_strv_contains(held, rights[i].name))
            continue;
        append_subjects(publish, rights[i].publishes);
        append_subjects(subscribe, rights[i].subscribes);
    }
    g_autofree char *token = g_strconcat(".", user, ".", NULL);
    g_string_replace(publish, ".USER.", token, 0);
    g_string_replace(subscribe, ".USER.", token, 0);
    g_string_append_printf(text,
                           "    {user: \"%s\", password: \"%s\", permissions: {\n"
                           "      publish: [%s]\n      subscribe: [%s]}}\n",
                           user, password, publish->str, subscribe->str);
}

void bus_users_write(GString *text, const site *home)
{
    g_string_append(text, "authorization {\n  timeout: 10\n  users: [\n");
    for (size_t i = 0; i < G_N_ELEMENTS(own_users); i++)
        append_user(text, own_users[i].name, site_password(home, own_users[i].name),
                    own_users[i].rights);
    const char *name;
    json_t *client;
    json_object_foreach (json_object_get(home->clients, "clients"), name, client) {
        g_auto(GStrv) held =
            g_strsplit(json_string_value(json_object_get(client, "rights")), " ", -1);
        append_user(text, name, json_string_value(json_object_get(client, "password")),
                    (const char **)held);
    }
    g_string_append(text, "  ]\n}\n");
}

bool bus_users_is_own(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(own_users); i++)
        if (strcmp(own_users[i].name, name) == 0)
            return true;
    return false;
}

void bus_users_draw_passwords(site *home)
{
    for (size_t i = 0; i < G_N_ELEMENTS(own_users); i++)
        site_draw_password(home, own_users[i].name);
}
