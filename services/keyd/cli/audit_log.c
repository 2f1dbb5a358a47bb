#include "services/keyd/cli/audit_log.h"

#define FORMAT "ferrule-audit/1"

enum { MAX_LINE = 64 * 1024, MAX_HEAD = 256 };

void audit_log_clear(audit_log *log)
{
    g_clear_pointer(&log->records, g_ptr_array_unref);
    g_clear_pointer(&log->head, message_free);
}

bool audit_log_fetch(admin_session *session, audit_log *log, ferrule_error *error)
{
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    order->seal_audit = true;
    g_autoptr(pb_admin_result) result = admin_send(session, order, NULL, error);
    if (!result || !(log->records = audit_read_archive(session->link, error)))
        return false;
    log->head = g_steal_pointer(&result->audit_head);
    /* Another command may have archived more since the head was signed. */
    g_autoptr(pb_audit_head) head =
        log->head ? pb_audit_head_unpack(bytes_of_field(log->head->body)) : NULL;
    while (head && log->records->len &&
           ((pb_audit_record *)log->records->pdata[log->records->len - 1])->index > head->index)
        g_ptr_array_set_size(log->records, (gint)log->records->len - 1);
    return true;
}

static void write_line(json_t *taken, FILE *out)
{
    g_autoptr(json_t) object = taken;
    json_dumpf(object, out, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputc('\n', out);
}

void audit_log_write(const audit_log *log, FILE *out)
{
    for (guint i = 0; i < log->records->len; i++)
        write_line(message_to_json(log->records->pdata[i]), out);
    write_line(json_pack("{ss so}", "format", FORMAT, "head", message_to_json(log->head)), out);
}

static bool read_hex(const json_t *value, ProtobufCBinaryData *field)
{
    uint8_t buffer[MAX_HEAD];
    size_t size = json_string_length(value) / 2;
    bool read = size <= sizeof buffer && json_hex_value(value, buffer, size);
    if (read)
        message_set_bytes(field, (bytes){buffer, size});
    return read;
}

static bool read_line(json_t *object, audit_log *log)
{
    json_t *body, *signature, *hash;
    const char *format;
    if (log->head)
        return false;
    if (json_unpack(object, "{ss s{so so}}", "format", &format, "head", "body", &body, "signature",
                    &signature) == 0) {
        log->head = pb_signed_new();
        return strcmp(format, FORMAT) == 0 && read_hex(body, &log->head->body) &&
               read_hex(signature, &log->head->signature);
    }
    pb_audit_record record = pb_audit_record_empty();
    json_int_t index, time_ms;
    if (json_unpack(object, "{sI sI ss ss ss ss ss so !}", "index", &index, "time_ms", &time_ms,
                    "actor", &record.actor, "action", &record.action, "object", &record.object,
                    "detail", &record.detail, "result", &record.result, "hash", &hash) != 0)
        return false;
    record.index = (uint64_t)index;
    record.time_ms = time_ms;
    pb_audit_record *copy = message_copy(&record);
    g_ptr_array_add(log->records, copy);
    return read_hex(hash, &copy->hash);
}

bool audit_log_read(FILE *in, const char *origin, audit_log *log, ferrule_error *error)
{
    g_autofree char *text = g_malloc(MAX_LINE);
    log->records = g_ptr_array_new_with_free_func(message_free);
    for (size_t line = 1; fgets(text, MAX_LINE, in); line++) {
        if (!*g_strstrip(text))
            continue;
        const char *start = (const char *)bytes_unmarked(bytes_of_text(text)).data;
        g_autoptr(json_t) object = json_loads(start, JSON_REJECT_DUPLICATES, NULL);
        if (!object || !read_line(object, log))
            return error_set(error, FERRULE_INVALID,
                             "%s line %zu is not as `ferrule audit export` wrote it", origin, line);
    }
    return true;
}

bool audit_log_verify(const audit_log *log, const deployment_keys *keys, int64_t *sealed_ms,
                      ferrule_error *error)
{
    audit_cursor cursor = {0};
    for (guint i = 0; i < log->records->len; i++)
        if (!audit_step(&cursor, log->records->pdata[i], error))
            return false;
    g_autoptr(pb_audit_head) head =
        message_verify(log->head, &ferrule__v1__audit_head__descriptor, keys->id, keys->anchor);
    if (!head)
        return error_set(error, FERRULE_INVALID,
                         "the log does not end with this deployment's signature");
    if (head->index != cursor.index)
        return error_set(error, FERRULE_INVALID,
                         "keyd vouches for %" G_GUINT64_FORMAT
                         " records, and there are %" G_GUINT64_FORMAT,
                         head->index, cursor.index);
    *sealed_ms = head->time_ms;
    return field_equals(head->hash, (bytes){cursor.hash, sizeof cursor.hash}) ||
           error_set(error, FERRULE_INVALID,
                     "the records have been rewritten: they are not those that keyd vouches for");
}
