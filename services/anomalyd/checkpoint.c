#include "services/anomalyd/checkpoint.h"

#include "common/runtime/log.h"

enum { VERSION = 1 };

static char *subject_of(checkpoint_shelf shelf, const char *id)
{
    return g_strdup_printf(SUBJECT_CHECKPOINTS "%u.%s", shelf.partition, id);
}

/* So that no piece opens in another's place. */
static char *purpose_of(checkpoint_shelf shelf, const pb_checkpoint_name *name, uint32_t index)
{
    return g_strdup_printf("ferrule checkpoint %u %s %u", shelf.partition, name->id, index);
}

checkpoint_writer checkpoint_begin(checkpoint_shelf shelf, follower_position position,
                                   ferrule_error *error)
{
    checkpoint_writer out = {shelf, pb_checkpoint_name_new(), pb_checkpoint_piece_new(), 0, error};
    out.name->id = g_uuid_string_random();
    out.piece->stream_sequence = position.sequence;
    out.piece->stream_time_ns = position.time_ns;
    return out;
}

bool checkpoint_flush(checkpoint_writer *out)
{
    g_autoptr(pb_checkpoint_piece) piece = out->piece;
    pb_checkpoint_name *name = out->name;
    out->piece = pb_checkpoint_piece_new();
    out->size = 0;
    piece->version = VERSION;
    g_autofree char *subject = subject_of(out->shelf, name->id),
                    *purpose = purpose_of(out->shelf, name, name->pieces);
    g_autoptr(secret_bytes) plain = message_pack(piece);
    g_autoptr(GByteArray) wrapped = g_byte_array_new();
    wrap_append(wrapped, out->shelf.key, purpose, bytes_of_array(plain));
    uint64_t sequence = STREAM_ANY;
    if (stream_append(out->shelf.link, subject, bytes_of_array(wrapped), &sequence, out->error) !=
        STREAM_STORED)
        return false;
    if (name->pieces++ == 0)
        name->first_sequence = sequence;
    return true;
}

bool checkpoint_grew(checkpoint_writer *out, size_t added)
{
    return (out->size += added) < CHECKPOINT_PIECE_BYTES || checkpoint_flush(out);
}

bool checkpoint_add_incidents(checkpoint_writer *out, const GQueue *incidents)
{
    for (const GList *link = incidents->head; link; link = link->next) {
        MESSAGE_APPEND(out->piece, incidents, message_copy(link->data));
        if (!checkpoint_grew(out, protobuf_c_message_get_packed_size(link->data)))
            return false;
    }
    return true;
}

bool checkpoint_read(checkpoint_shelf shelf, const pb_checkpoint_name *name, checkpoint_reader read,
                     void *context, ferrule_error *error)
{
    g_autofree char *subject = subject_of(shelf, name->id);
    uint64_t sequence = name->first_sequence - 1;
    for (uint32_t index = 0; index < name->pieces; index++) {
        g_autoptr(GByteArray) wrapped = NULL;
        if (!stream_get_next(shelf.link, STREAM_CHECKPOINTS, subject, &sequence, &wrapped, error))
            return false;
        g_autofree char *purpose = purpose_of(shelf, name, index);
        g_autoptr(secret_bytes) plain =
            wrapped ? wrap_open(shelf.key, purpose, bytes_of_array(wrapped)) : NULL;
        g_autoptr(pb_checkpoint_piece) piece =
            plain ? pb_checkpoint_piece_unpack(bytes_of_array(plain)) : NULL;
        if (!piece)
            return error_set(
                error, FERRULE_INVALID,
                "a piece of it is missing, or checkpoint_key is not the key it was made with");
        if (piece->version != VERSION)
            return error_set(
                error, FERRULE_SYSTEM,
                "the checkpoint of partition %u is from a newer Ferrule; upgrade this replica",
                shelf.partition);
        if (!read(context, piece, error))
            return false;
    }
    return true;
}

static void purge(checkpoint_shelf shelf, const char *id, uint64_t before)
{
    g_autofree char *subject = subject_of(shelf, id);
    ferrule_error error;
    if (!stream_purge(shelf.link, STREAM_CHECKPOINTS, subject, before, &error))
        log_warning("cannot remove a checkpoint yet", "reason", error.message);
}

void checkpoint_drop_older(checkpoint_shelf shelf, const pb_checkpoint_name *name)
{
    if (name->first_sequence > 1)
        purge(shelf, "*", name->first_sequence);
}

pb_checkpoint_name *checkpoint_end(checkpoint_writer *out, bool complete)
{
    g_autoptr(pb_checkpoint_name) name = out->name;
    bool written = complete && checkpoint_flush(out);
    message_free(out->piece);
    if (!written && name->pieces)
        purge(out->shelf, name->id, 0);
    return written ? g_steal_pointer(&name) : NULL;
}
