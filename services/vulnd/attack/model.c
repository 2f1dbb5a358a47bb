/* The file: a mark, a version, the two predictors, and a CRC-32 of all before it. */
#include "services/vulnd/attack/model.h"

#include <zlib.h>

#include "common/sdk/member/file.h"

#define MARK "FRLATTACK"
enum { VERSION = 1, LARGEST_FILE = 512 << 20 };

void attack_model_clear(attack_model *model)
{
    g_clear_pointer(&model->full, predictor_free);
    g_clear_pointer(&model->device_only, predictor_free);
}

bool attack_model_train(attack_model *model, const GPtrArray *devices, predictor_plan plan,
                        ferrule_error *error)
{
    plan.device_only = false;
    model->full = predictor_train(devices, &plan, error);
    plan.device_only = true;
    model->device_only = model->full ? predictor_train(devices, &plan, error) : NULL;
    return model->device_only != NULL;
}

bool attack_model_save(const attack_model *model, const char *path, ferrule_error *error)
{
    g_autoptr(GByteArray) out = buffer_copy(bytes_of_text(MARK));
    stored_put(out, VERSION);
    predictor_save(model->full, out);
    predictor_save(model->device_only, out);
    stored_put(out, crc32(0, out->data, out->len));
    return out->len <= LARGEST_FILE
               ? file_write(path, bytes_of_array(out), error)
               : error_set(error, FERRULE_INVALID, "the model is over %d MiB; lower --trees",
                           LARGEST_FILE >> 20);
}

bool attack_model_load(attack_model *model, const char *path, ferrule_error *error)
{
    g_autoptr(secret_bytes) file = file_read(path, LARGEST_FILE, error);
    if (!file)
        return false;
    size_t mark = strlen(MARK);
    if (file->len < mark || memcmp(file->data, MARK, mark) != 0)
        return error_set(error, FERRULE_INVALID,
                         "%s is not a model of attack classes; run: ferrule attack train", path);
    stored_reader reader = {.at = file->data + mark, .left = file->len - mark};
    stored_get(&reader, VERSION, VERSION);
    model->full = predictor_load(&reader);
    model->device_only = predictor_load(&reader);
    size_t checksum = crc32(0, file->data, (uInt)(file->len - reader.left));
    stored_get(&reader, checksum, checksum);
    return (!reader.damaged && reader.left == 0) ||
           error_set(error, FERRULE_INVALID,
                     "%s is damaged, or from another release; run: ferrule attack train", path);
}
