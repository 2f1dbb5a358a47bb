/* Data sets, indexes and templates. What is read can be indexed, stored and matched. */
#include <zlib.h>

#include "common/ml/stored.h"
#include "common/sdk/member/buffer.h"
#include "services/vulnd/llm/ask/template.h"
#include "services/vulnd/llm/known/copies.h"
#include "services/vulnd/llm/known/index.h"
#include "services/vulnd/llm/known/listing.h"
#include "tests/fuzz/splice.h"

#define BODY "int f(int a, char *b) { b[a] = g(a, 1); return a + b[0]; }"

static const char *const samples[] = {
    "{\"func\":\"" BODY
    "\",\"target\":1,\"pair\":1}\n{\"func\":\"f(){}\",\"target\":0,\"pair\":1}\n",
    "[{\"code\":\"" BODY "\",\"fixed\":\"x\",\"cwe\":[\"CWE-1\"],\"commit\":\"a/b\"}]",
    "func_before,func_after,vul\n\"" BODY "\",\"a\nb\",1\n",
    "{{#edges}}\n{{^nodes}}{{code}}{{/nodes}}\n{{/edges}}",
};

/* The checksum is made good, so that edits reach the fields behind it. */
static void decode_edited(const known_index *index, bytes_reader *edits)
{
    enum { CHECKSUM_AT = 12, BODY_AT = 16 };
    g_autoptr(GByteArray) file = known_index_encode(index);
    g_auto(spliced) body = splice_sample((bytes){file->data + BODY_AT, file->len - BODY_AT}, edits);
    g_byte_array_set_size(file, CHECKSUM_AT);
    stored_put(file, crc32_z(0, body.data, body.size));
    buffer_append(file, (bytes){body.data, body.size});
    known_index_free(known_index_decode(bytes_of_array(file), "index", NULL));
}

static void read_samples(bytes text, bytes_reader *edits)
{
    g_autoptr(GPtrArray) read = samples_new();
    g_autoptr(known_index) index = known_index_new(embedder_name(&(embedder){0}));
    FILE *stream = fmemopen((void *)text.data, text.size, "r");
    if (samples_read_stream(stream, "data", read, NULL)) {
        g_assert_true(known_index_add(index, read, &(embedder){0}, NULL, NULL));
        g_autoptr(copy_finder) finder = copy_finder_new(index->samples);
        g_autoptr(GArray) tokens = listing_tokenise(BODY);
        g_array_unref(copy_finder_match(finder, tokens));
        decode_edited(index, edits);
    }
    fclose(stream);
}

static void fill_template(bytes content)
{
    g_autofree char *text = g_utf8_make_valid((const char *)content.data, (gssize)content.size);
    g_autoptr(GString) out = g_string_new(NULL);
    if (template_check(TEMPLATE_EVIDENCE, text, "template", NULL))
        template_fill(&(templates){.texts[TEMPLATE_EVIDENCE] = text}, TEMPLATE_EVIDENCE,
                      TEMPLATE_VALUES({"edges", "x"}), out);
    g_assert_true(g_utf8_validate(out->str, -1, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes_reader input = {.rest = {data, size}};
    uint8_t choice = bytes_read_u8(&input);
    bytes_reader none = {0};
    g_auto(spliced) text =
        splice_sample(bytes_of_text(samples[choice % 4]), choice & 4 ? &none : &input);
    if (choice % 4 == 3)
        fill_template((bytes){text.data, text.size});
    else if (text.size > 0)
        read_samples((bytes){text.data, text.size}, &input);
    return 0;
}
