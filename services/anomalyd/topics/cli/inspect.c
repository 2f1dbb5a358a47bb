/* ferrule topics inspect */
#include "common/ml/text/hub.h"
#include "common/runtime/command.h"
#include "services/anomalyd/topics/cli/commands.h"
#include "services/anomalyd/topics/list.h"

typedef struct {
    char *model;
    gboolean logits, embedding;
    int mask;
} request;

static json_t *json_floats(const float *values, size_t count)
{
    json_t *array = json_array();
    for (size_t index = 0; index < count; index++) {
        json_t *number = json_real(values[index]);
        json_array_append_new(array, number ? number : json_null());
    }
    return array;
}

static json_t *json_logits(const bert *model, const GArray *pieces)
{
    size_t width = bert_vocabulary(model);
    g_autofree float *states = bert_encode(model, pieces),
                     *logits = g_new(float, (pieces->len * width));
    bert_predict(model, states, pieces->len, logits);
    json_t *rows = json_array();
    for (size_t row = 0; row < pieces->len; row++)
        json_array_append_new(rows, json_floats(logits + row * width, width));
    return rows;
}

static void show(const command_line *line, const request *asked, const bert *model,
                 const char *topic)
{
    const wordpiece *tokeniser = bert_tokeniser(model);
    g_autoptr(GArray) pieces = bert_split(model, topic);
    if (asked->mask > 0 && (guint)asked->mask + 1 < pieces->len)
        g_array_index(pieces, word_piece, asked->mask).id = wordpiece_marker(tokeniser, PIECE_MASK);
    g_autoptr(GString) spelt = g_string_new(NULL);
    json_t *tokens = json_array(), *ids = json_array();
    for (size_t index = 0; index < pieces->len; index++) {
        uint32_t id = g_array_index(pieces, word_piece, index).id;
        g_string_append_printf(spelt, "%s%s", index ? " " : "", wordpiece_text(tokeniser, id));
        json_array_append_new(tokens, json_string(wordpiece_text(tokeniser, id)));
        json_array_append_new(ids, json_integer(id));
    }
    json_t *result = json_pack("{ss so so}", "topic", topic, "tokens", tokens, "ids", ids);
    if (asked->logits)
        json_object_set_new(result, "logits", json_logits(model, pieces));
    if (asked->embedding) {
        g_autofree float *vector = g_new(float, bert_width(model));
        bert_embed(model, pieces, vector);
        json_object_set_new(result, "embedding", json_floats(vector, bert_width(model)));
    }
    command_report(line, result, "%s", spelt->str);
}

static bool inspect(command_line *line, void *context, ferrule_error *error)
{
    const request *asked = context;
    if (!asked->model)
        return error_set(error, FERRULE_INVALID,
                         "there is no model to inspect; give --model MODEL");
    line->json |= asked->logits | asked->embedding;
    g_autoptr(GPtrArray) topics = topic_list_read(line->operands[0], error);
    g_autoptr(bert) model = topics ? hub_open_bert(asked->model, error) : NULL;
    if (!model)
        return false;
    if (asked->logits && !bert_has_head(model))
        return error_set(error, FERRULE_INVALID,
                         "%s has no head that predicts tokens; leave out --logits", asked->model);
    for (guint index = 0; index < topics->len; index++)
        show(line, asked, model, topics->pdata[index]);
    return true;
}

int topics_inspect_command(int argc, char **argv)
{
    request asked = {0};
    const GOptionEntry options[] = {
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &asked.model,
         "A BERT model's folder or Hugging Face name", "MODEL"},
        {"mask", 0, 0, G_OPTION_ARG_INT, &asked.mask, "Mask the Nth token of each topic", "N"},
        {"logits", 0, 0, G_OPTION_ARG_NONE, &asked.logits, "Add every token's logits, as JSON",
         NULL},
        {"embedding", 0, 0, G_OPTION_ARG_NONE, &asked.embedding,
         "Add the topic's sentence embedding, as JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule topics inspect", "FILE", "Show what a BERT model makes of each topic in a file.",
        "ferrule topics inspect topics.txt --model google-bert/bert-base-cased", options};
    return command_run(&syntax, argc, argv, inspect, &asked);
}
