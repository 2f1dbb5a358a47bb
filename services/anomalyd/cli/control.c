#include "services/anomalyd/cli/control.h"

#include "common/runtime/admin.h"
#include "common/runtime/command.h"
#include "common/runtime/telemetry.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/file.h"
#include "services/anomalyd/lab/model.h"
#include "services/anomalyd/model_store.h"

enum { MAX_HISTORY = 5 };

/* To the partition of one topic, or to all if that is NULL. */
static bool send_in_line(bus *link, const pb_signed *permit, const char *topic,
                         ferrule_error *error)
{
    pb_frame_batch batch = pb_frame_batch_empty();
    batch.permit = (pb_signed *)permit;
    g_autoptr(GByteArray) packed = message_pack(&batch);
    uint32_t partitions = telemetry_count_partitions(link, error);
    for (uint32_t i = 0; i < partitions; i++) {
        g_autofree char *subject = telemetry_subject(i);
        if ((!topic || i == telemetry_hash(topic) % partitions) &&
            stream_append(link, subject, bytes_of_array(packed), &(uint64_t){STREAM_ANY}, error) !=
                STREAM_STORED)
            return false;
    }
    return partitions != 0;
}

static bool relearn(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    char *field = *(char **)context;
    pb_permit order = pb_permit_empty();
    order.action = PERMIT_RELEARN;
    order.object = line->operands[0];
    order.detail = field ? field : "";
    if (!topic_is_valid(order.object))
        return error_set(error, FERRULE_INVALID,
                         "\"%.100s\" is not one topic; name it without wildcards", order.object);
    g_autoptr(pb_signed) permit = admin_get_permit(session, &order, error);
    if (!permit || !send_in_line(session->link, permit, order.object, error))
        return false;
    command_report(line, json_pack("{ss ss*}", "relearning", order.object, "field", field),
                   "anomalyd will learn %s%s%s anew", order.object, field ? " " : "", order.detail);
    return true;
}

int relearn_command(int argc, char **argv)
{
    char *field = NULL;
    const GOptionEntry options[] = {
        {"field", 0, 0, G_OPTION_ARG_STRING, &field, "Only this field of the payload", "NAME"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule anomaly relearn", "TOPIC",
        "Accepts a recalibrated sensor: closes its incidents, and learns it again.",
        "ferrule anomaly relearn line1/oven --field temperature", options};
    return admin_run(&syntax, argc, argv, relearn, &field);
}

/* The digests, the one in use first. */
static GPtrArray *read_history(admin_session *session, ferrule_error *error)
{
    g_autoptr(GByteArray) stored = NULL;
    if (!model_store_ensure(session->link, error) ||
        !stream_get_last(session->link, STREAM_MODELS, SUBJECT_MODEL_IN_USE, &(uint64_t){0},
                         &stored, error))
        return NULL;
    const deployment_keys *keys = &session->credential.deployment;
    g_autoptr(pb_signed) envelope = stored ? pb_signed_unpack(bytes_of_array(stored)) : NULL;
    g_autoptr(pb_permit) permit =
        message_verify(envelope, &ferrule__v1__permit__descriptor, keys->id, keys->anchor);
    GPtrArray *history = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    if (!permit || strcmp(permit->action, PERMIT_MODEL) != 0 || !*permit->object)
        return history;
    g_ptr_array_add(history, g_strdup(permit->object));
    g_auto(GStrv) earlier = g_strsplit(permit->detail, " ", -1);
    for (char **digest = earlier; *digest; digest++)
        g_ptr_array_add(history, g_strdup(*digest));
    return history;
}

static bool put_in_use(admin_session *session, const GPtrArray *history, ferrule_error *error)
{
    g_autofree char *earlier =
        history->len ? g_strjoinv(" ", (char **)history->pdata + 1) : g_strdup("");
    pb_permit order = pb_permit_empty();
    order.action = PERMIT_MODEL;
    order.object = history->len ? history->pdata[0] : "";
    order.detail = earlier;
    g_autoptr(pb_signed) permit = admin_get_permit(session, &order, error);
    g_autoptr(GByteArray) packed = permit ? message_pack(permit) : NULL;
    return permit && send_in_line(session->link, permit, NULL, error) &&
           stream_append(session->link, SUBJECT_MODEL_IN_USE, bytes_of_array(packed),
                         &(uint64_t){STREAM_ANY}, error) == STREAM_STORED;
}

static bool load(admin_session *session, const command_line *line, GPtrArray *history,
                 ferrule_error *error)
{
    g_autoptr(secret_bytes) file = file_read(line->operands[0], LAB_MODEL_MAX_BYTES, error);
    lab_model *model = file ? lab_model_load(file->data, file->len, error) : NULL;
    if (!model)
        return false;
    lab_model_free(model);
    char *digest = model_store_put(session->link, bytes_of_array(file), error);
    if (!digest)
        return false;
    guint place;
    if (g_ptr_array_find_with_equal_func(history, digest, g_str_equal, &place))
        g_ptr_array_remove_index(history, place);
    g_ptr_array_insert(history, 0, digest);
    g_autofree char *oldest =
        history->len > MAX_HISTORY ? g_ptr_array_steal_index(history, history->len - 1) : NULL;
    if (!put_in_use(session, history, error))
        return false;
    if (oldest)
        model_store_drop(session->link, oldest);
    return true;
}

static bool roll_back(admin_session *session, const command_line *line G_GNUC_UNUSED,
                      GPtrArray *history, ferrule_error *error)
{
    if (history->len == 0)
        return error_set(error, FERRULE_INVALID,
                         "no trained model is in use, so there is nothing to roll back");
    g_autofree char *dropped = g_ptr_array_steal_index(history, 0);
    if (!put_in_use(session, history, error))
        return false;
    model_store_drop(session->link, dropped);
    return true;
}

typedef bool (*model_action)(admin_session *session, const command_line *line, GPtrArray *history,
                             ferrule_error *error);

static bool change_and_show(admin_session *session, command_line *line, void *context,
                            ferrule_error *error)
{
    model_action act = *(model_action *)context;
    g_autoptr(GPtrArray) history = read_history(session, error);
    if (!history || (act && !act(session, line, history, error)))
        return false;
    const char *in_use = history->len ? history->pdata[0] : NULL;
    command_report(line,
                   json_pack("{ss? si}", "model", in_use, "earlier", MAX((int)history->len - 1, 0)),
                   "anomalyd uses the default detector%s%.12s", in_use ? " and model " : " alone",
                   in_use ? in_use : "");
    return true;
}

static int load_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule anomaly model load", "FILE",
                                   "Adds a trained model's verdicts to the running anomalyd.",
                                   "ferrule anomaly model load oven.model", NULL};
    return admin_run(&syntax, argc, argv, change_and_show, &(model_action){load});
}

static int rollback_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule anomaly model rollback", NULL,
                                   "Goes back to the model before, or to none.",
                                   "ferrule anomaly model rollback", NULL};
    return admin_run(&syntax, argc, argv, change_and_show, &(model_action){roll_back});
}

static int show_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule anomaly model show", NULL,
                                   "Names the model in use, by the SHA-256 of its file.",
                                   "ferrule anomaly model show", NULL};
    return admin_run(&syntax, argc, argv, change_and_show, &(model_action){NULL});
}

int model_command(int argc, char **argv)
{
    static const command commands[] = {
        {"load", "Put a trained model to use, without a restart", load_command},
        {"rollback", "Go back to the one before", rollback_command},
        {"show", "Name the one in use", show_command},
        {0},
    };
    return command_dispatch("ferrule anomaly model", commands, argc, argv);
}
