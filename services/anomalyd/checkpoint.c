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

pb_checkpoint_name *checkpoint_begin(void)
{
    pb_checkpoint_name *name = pb_checkpoint_name_new();
    name->id = g_uuid_string_random();
    return name;
}

bool checkpoint_write(checkpoint_shelf shelf, pb_checkpoint_name *name, pb_checkpoint_piece *piece,
                      ferrule_error *error)
{
    piece->version = VERSION;
    g_autofree char *subject = subject_of(shelf, name->id),
                    *purpose = purpose_of(shelf, name, name->pieces);
    g_autoptr(secret_bytes) plain = message_pack(piece);
    g_autoptr(GByteArray) wrapped = g_byte_array_new();
    wrap_append(wrapped, shelf.key, purpose, bytes_of_array(plain));
    uint64_t sequence = STREAM_ANY;
    if (stream_append(shelf.link, subject, bytes_of_array(wrapped), &sequence, error) !=
        STREAM_STORED)
        return false;
    if (name->pieces++ == 0)
        name->first_sequence = sequence;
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

void checkpoint_drop(checkpoint_shelf shelf, const pb_checkpoint_name *name)
{
    if (name->pieces)
        purge(shelf, name->id, 0);
}
