/* A model's file is its mark and format, a JSON header with the classes, the calibration, and then
 * the learners that it has. */
#include "common/sdk/member/file.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/weakness/model_private.h"

#define MODEL_MARK "FRLWEAK\n"

enum { MODEL_FORMAT = 1, HAS_LINEAR = 1, HAS_NETWORK = 2 };

static void weakness_free(void *item)
{
    g_free(((weakness *)item)->json);
    g_free(item);
}

static weakness *kind_of(weakness_model *model, GHashTable *by_id, const json_t *description)
{
    weakness *kind = g_hash_table_lookup(by_id, json_text(description, "id"));
    if (kind)
        return kind;
    kind = g_new(weakness, 1);
    *kind = (weakness){json_text(description, "id"), json_text(description, "name"), NULL,
                       model->kinds->len};
    g_autoptr(json_t) fields =
        json_pack("{ss ss*}", "id", kind->id, "name", *kind->name ? kind->name : NULL);
    char *text = json_dumps(fields, JSON_COMPACT | JSON_EMBED | JSON_ENSURE_ASCII);
    kind->json = g_strdup(text);
    free(text);
    g_hash_table_insert(by_id, (char *)kind->id, kind);
    g_ptr_array_add(model->kinds, kind);
    g_ptr_array_add(model->members, g_array_new(FALSE, FALSE, sizeof(uint32_t)));
    return kind;
}

static void link_class(weakness_model *model, GHashTable *by_id, uint32_t class_index)
{
    const json_t *description = json_array_get(model->classes, class_index), *item;
    GPtrArray *lineage = g_ptr_array_new();
    g_ptr_array_add(model->lineages, lineage);
    g_array_append_val(model->members->pdata[class_index], class_index);
    JSON_EACH (item, description, "parents") {
        weakness *parent = kind_of(model, by_id, item);
        g_ptr_array_add(lineage, parent);
        g_array_append_val(model->members->pdata[parent->number], class_index);
    }
    JSON_EACH (item, description, "covers")
        if (json_is_string(item))
            g_hash_table_insert(model->by_label, (char *)json_string_value(item),
                                model->kinds->pdata[class_index]);
}

weakness_model *weakness_model_new(json_t *classes)
{
    g_autoptr(weakness_model) model = g_new0(weakness_model, 1);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    model->classes = json_incref(classes);
    model->class_count = json_array_size(classes);
    model->kinds = g_ptr_array_new_with_free_func(weakness_free);
    model->lineages = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    model->members = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    model->by_label = g_hash_table_new(g_str_hash, g_str_equal);
    if (model->class_count < 2 || model->class_count > LESSON_MAX_CLASSES)
        return NULL;
    for (size_t index = 0; index < model->class_count; index++)
        if (kind_of(model, by_id, json_array_get(classes, index))->number != index)
            return NULL;
    for (uint32_t index = 0; index < model->class_count; index++)
        link_class(model, by_id, index);
    return g_steal_pointer(&model);
}

void weakness_model_free(weakness_model *model)
{
    if (!model)
        return;
    sequence_free(model->network);
    linear_free(model->linear);
    g_hash_table_unref(model->by_label);
    g_ptr_array_unref(model->members);
    g_ptr_array_unref(model->lineages);
    g_ptr_array_unref(model->kinds);
    json_decref(model->summary);
    json_decref(model->classes);
    g_free(model);
}

size_t weakness_model_classes(const weakness_model *model)
{
    return model->class_count;
}

const weakness *weakness_model_class(const weakness_model *model, size_t class_index)
{
    return model->kinds->pdata[class_index];
}

bool weakness_model_is_multi_label(const weakness_model *model)
{
    return model->calibrated.multi_label;
}

uint32_t weakness_model_class_of(const weakness_model *model, const char *label)
{
    const weakness *kind = g_hash_table_lookup(model->by_label, label);
    return kind ? (uint32_t)kind->number : NO_CLASS;
}

bool weakness_model_includes(const weakness_model *model, const weakness *wider, size_t class_index)
{
    return wider->number == class_index ||
           g_ptr_array_find(model->lineages->pdata[class_index], wider, NULL);
}

const json_t *weakness_model_summary(const weakness_model *model)
{
    return model->summary;
}

GByteArray *weakness_model_pack(const weakness_model *model)
{
    g_autoptr(json_t) header =
        json_pack("{sO sO}", "summary", model->summary, "classes", model->classes);
    char *text = json_dumps(header, JSON_COMPACT);
    GByteArray *out = buffer_copy(bytes_of_text(MODEL_MARK));
    stored_put(out, MODEL_FORMAT);
    stored_put(out, strlen(text));
    buffer_append(out, bytes_of_text(text));
    free(text);
    stored_put(out, model->calibrated.multi_label);
    stored_put_floats(out, model->calibrated.blend, BLEND_TERMS);
    stored_put_floats(out, &model->calibrated.slope, 1);
    stored_put_floats(out, &model->calibrated.offset, 1);
    stored_put(out, (model->linear ? HAS_LINEAR : 0U) | (model->network ? HAS_NETWORK : 0U));
    if (model->linear)
        linear_save(model->linear, out);
    if (model->network)
        sequence_save(model->network, out);
    return out;
}

static weakness_model *read_model(stored_reader *reader)
{
    size_t size = stored_get_count(reader, 1);
    if (reader->damaged || size > reader->left)
        return NULL;
    g_autoptr(json_t) header = json_loadb((const char *)reader->at, size, 0, NULL);
    g_autoptr(weakness_model) model = weakness_model_new(json_object_get(header, "classes"));
    if (!model || !json_object_get(header, "summary"))
        return NULL;
    *reader = (stored_reader){reader->at + size, reader->left - size, false};
    model->summary = json_incref(json_object_get(header, "summary"));
    model->calibrated.multi_label = stored_get(reader, 0, 1);
    stored_get_floats(reader, model->calibrated.blend, BLEND_TERMS);
    stored_get_floats(reader, &model->calibrated.slope, 1);
    stored_get_floats(reader, &model->calibrated.offset, 1);
    uint32_t parts = stored_get(reader, HAS_LINEAR, HAS_LINEAR | HAS_NETWORK);
    if (parts & HAS_LINEAR)
        model->linear = linear_load(reader, model->class_count);
    if (parts & HAS_NETWORK)
        model->network = sequence_load(reader, model->class_count);
    return reader->damaged || reader->left ? NULL : g_steal_pointer(&model);
}

#define TRAIN_AGAIN "; make one with: ferrule weakness train"

weakness_model *weakness_model_parse(bytes content, const char *name, ferrule_error *error)
{
    size_t mark = strlen(MODEL_MARK);
    if (content.size < mark || memcmp(content.data, MODEL_MARK, mark) != 0) {
        error_format(error, FERRULE_INVALID, "%s is not a weakness model" TRAIN_AGAIN, name);
        return NULL;
    }
    stored_reader reader = {content.data + mark, content.size - mark, false};
    uint32_t format = stored_get(&reader, 0, UINT32_MAX);
    weakness_model *model = format == MODEL_FORMAT ? read_model(&reader) : NULL;
    if (format != MODEL_FORMAT)
        error_format(error, FERRULE_INVALID,
                     "%s is in format %u, and this release reads %d" TRAIN_AGAIN, name, format,
                     MODEL_FORMAT);
    else if (!model)
        error_format(error, FERRULE_INVALID, "%s is damaged or cut short" TRAIN_AGAIN, name);
    return model;
}

weakness_model *weakness_model_load(const char *path, ferrule_error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &failure);
    if (!file) {
        error_format(error, FERRULE_INVALID, "cannot read the model: %s" TRAIN_AGAIN,
                     failure->message);
        return NULL;
    }
    bytes content = {(const uint8_t *)g_mapped_file_get_contents(file),
                     g_mapped_file_get_length(file)};
    return weakness_model_parse(content, path, error);
}
