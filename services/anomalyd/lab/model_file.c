/* A model file is "FRLMODEL", 32-bit fields (see model_save), the sensor's name, and the SHA-256 of
 * all that. The version also covers the encodings: changing a feature changes what stored models
 * mean. */
#include <math.h>
#include <string.h>

#include "common/sdk/member/file.h"
#include "services/anomalyd/lab/model_parts.h"

#define MAGIC "FRLMODEL"

enum { MODEL_FORMAT = 1, MAGIC_SIZE = sizeof MAGIC - 1, DIGEST_SIZE = 32 };
enum { STORED_TREES, STORED_LAYERS };

static void digest_of(const uint8_t *data, size_t size, uint8_t digest[DIGEST_SIZE])
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, data, (gssize)size);
    g_checksum_get_digest(checksum, digest, &(gsize){DIGEST_SIZE});
}

void model_seal(GByteArray *data)
{
    uint8_t digest[DIGEST_SIZE];
    digest_of(data->data, data->len, digest);
    g_byte_array_append(data, digest, sizeof digest);
}

GByteArray *model_save(const lab_model *model)
{
    const encoding *code = &model->code;
    GByteArray *out = g_byte_array_append(g_byte_array_new(), (const uint8_t *)MAGIC, MAGIC_SIZE);
    stored_put(out, MODEL_FORMAT);
    stored_put(out, model->family);
    stored_put(out, code->inputs);
    stored_put_floats(out, (float[]){code->mean, code->spread, code->step, code->resolution}, 4);
    stored_put(out, model->cells.count);
    for (size_t index = 0; index < model->cells.count; index++) {
        stored_put(out, model->cells.cells[index].kind);
        stored_put(out, (size_t)lround(model->cells.cells[index].intensity * CELL_PRECISION));
    }
    stored_put(out, model->classes == KIND_CLASSES);
    stored_put(out, model->member_count);
    for (size_t index = 0; index < model->member_count; index++) {
        const model_member *member = &model->members[index];
        stored_put(out, member->form);
        stored_put(out, member->trees ? STORED_TREES : STORED_LAYERS);
        if (member->trees)
            booster_save(member->trees, out);
        else
            network_save(member->layers, out);
    }
    if (model->stacker)
        network_save(model->stacker, out);
    g_byte_array_append(out, (const uint8_t *)model->sensor, (guint)strlen(model->sensor));
    model_seal(out);
    return out;
}

static bool network_takes(const network *layers, size_t width, size_t classes)
{
    const network_spec *spec = layers ? network_get_spec(layers) : NULL;
    return spec && spec->steps * spec->channels == width && spec->classes == classes;
}

static bool read_member(stored_reader *reader, const lab_model *model, model_member *member)
{
    member->form = stored_get(reader, 0, FORM_COUNT - 1);
    size_t width = encoding_width(&model->code, member->form);
    if (stored_get(reader, STORED_TREES, STORED_LAYERS) == STORED_LAYERS) {
        member->layers = network_load(reader);
        return network_takes(member->layers, width, model->classes);
    }
    member->trees = booster_load(reader);
    return member->trees && booster_width(member->trees) == width &&
           booster_classes(member->trees) == model->classes;
}

static void read_cells(stored_reader *reader, cell_list *list)
{
    for (size_t left = stored_get(reader, 1, GRID_MAX_CELLS); left > 0; left--) {
        fault_kind kind = stored_get(reader, 0, FAULT_SPIKE);
        double thousandths = stored_get(reader, 0, CELL_MAX_INTENSITY * CELL_PRECISION);
        cells_add(list, (fault_cell){kind, thousandths / CELL_PRECISION});
    }
}

static bool read_model(stored_reader *reader, lab_model *model)
{
    model->family = stored_get(reader, 0, FAMILY_COUNT - 1);
    model->code.inputs = stored_get(reader, 0, INPUTS_COUNT - 1);
    stored_get_floats(reader, &model->code.mean, 1);
    stored_get_floats(reader, &model->code.spread, 1);
    stored_get_floats(reader, &model->code.step, 1);
    stored_get_floats(reader, &model->code.resolution, 1);
    read_cells(reader, &model->cells);
    model->classes = stored_get(reader, false, true) ? KIND_CLASSES : BINARY_CLASSES;
    model->member_count = stored_get(reader, 1, MODEL_MAX_MEMBERS);
    for (size_t index = 0; index < model->member_count; index++)
        if (!read_member(reader, model, &model->members[index]))
            return false;
    if (model->member_count > 1) {
        model->stacker = network_load(reader);
        if (!network_takes(model->stacker, model->member_count * model->classes, model->classes))
            return false;
    }
    if (reader->left >= sizeof model->sensor)
        return false;
    memcpy(model->sensor, reader->at, reader->left);
    return model->code.spread > 0 && model->code.step > 0;
}

static bool read_file(const uint8_t *data, size_t size, lab_model *model, ferrule_error *error)
{
    if (size < MAGIC_SIZE + sizeof(uint32_t) + DIGEST_SIZE || size > LAB_MODEL_MAX_BYTES ||
        memcmp(data, MAGIC, MAGIC_SIZE) != 0)
        return error_set(error, FERRULE_INVALID,
                         "this is not a sensor model; make one with: ferrule anomaly train");
    stored_reader reader = {.at = data + MAGIC_SIZE, .left = size - MAGIC_SIZE - DIGEST_SIZE};
    uint32_t format = stored_get(&reader, 0, UINT32_MAX);
    if (format != MODEL_FORMAT)
        return error_set(error, FERRULE_INVALID,
                         "the model has format %u, and this Ferrule reads format %d; train it "
                         "again with this version",
                         format, MODEL_FORMAT);
    uint8_t digest[DIGEST_SIZE];
    digest_of(data, size - DIGEST_SIZE, digest);
    if (memcmp(digest, data + size - DIGEST_SIZE, DIGEST_SIZE) != 0)
        return error_set(error, FERRULE_INVALID,
                         "the model's checksum is wrong, so it is damaged or cut short; copy it "
                         "again");
    if (!read_model(&reader, model))
        return error_set(error, FERRULE_INVALID,
                         "the model's parts do not fit together; train it again");
    return true;
}

lab_model *lab_model_load(const uint8_t *data, size_t size, ferrule_error *error)
{
    g_autoptr(lab_model) model = g_new0(lab_model, 1);
    return read_file(data, size, model, error) ? g_steal_pointer(&model) : NULL;
}

lab_model *lab_model_read(const char *path, ferrule_error *error)
{
    g_autoptr(GByteArray) file = file_read(path, LAB_MODEL_MAX_BYTES, error);
    if (!file)
        return NULL;
    ferrule_error cause = {0};
    lab_model *model = lab_model_load(file->data, file->len, &cause);
    if (!model)
        error_format(error, cause.status, "%s: %s", path, cause.message);
    return model;
}
