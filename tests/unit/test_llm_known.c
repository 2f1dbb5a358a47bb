/* Data sets, the index, demonstrations, and unpatched copies. */
#include <math.h>

#include "services/vulnd/llm/known/copies.h"
#include "services/vulnd/llm/known/demonstration.h"
#include "services/vulnd/llm/known/listing.h"
#include "tests/unit/kit.h"

#define HEAD                                                                                       \
    "int read_option(struct packet *packet, char *value)\n{\n"                                     \
    "    unsigned kind = packet->data[packet->offset++];\n"                                        \
    "    unsigned length = packet->data[packet->offset++];\n"
#define CHECK "    if (length > OPTION_MAX)\n        return -1;\n"
#define TAIL                                                                                       \
    "    memcpy(value, packet->data + packet->offset, length);\n"                                  \
    "    packet->offset += length;\n    value[length] = 0;\n"                                      \
    "    for (unsigned i = 0; i < length; i++)\n        packet->sum ^= value[i];\n"                \
    "    return kind == OPTION_END ? 0 : (int)kind;\n}\n"

static GPtrArray *read_text(const char *text, ferrule_error *error)
{
    g_autoptr(GPtrArray) samples = samples_new();
    FILE *stream = fmemopen((char *)text, strlen(text), "r");
    bool done = samples_read_stream(stream, "data", samples, error);
    fclose(stream);
    return done ? g_steal_pointer(&samples) : NULL;
}

static void reads_each_data_set_alike(void **state)
{
    static const char *const forms[] = {
        "{\"code\":\"f(){a;}\",\"fixed\":\"f(){b;}\",\"cwe\":78,\"commit\":\"c1\"}",
        "{\"func\":\"f(){b;}\",\"target\":0,\"commit_id\":\"c1\",\"func_hash\":"
        "191453192245381781842321164119198990689}\r\n\r\n"
        "{\"func\":\"f(){a;}\",\"target\":1,\"commit_id\":\"c1\",\"func_hash\":1,\"cwe\":[\"CWE-"
        "78\"]}\r\n",
        "{\"func_src_before\":\"def f(): pass\",\"func_src_after\":\"x\",\"file_name\":\"a.py\"}\n"
        "{\"func_src_before\":\"f(){a;}\",\"func_src_after\":\"f(){b;}\",\"vul_type\":\"cwe-078\","
        "\"commit_link\":\"host/commit/c1\"}",
        "\xEF\xBB\xBF[\n{\"code_before_change\":\"f(){a;}\",\"code_after_change\":\"f(){b;}\","
        "\"cwe\":[\"CWE-78\"],\"commit\":\"c1\"}]",
        ",CWE ID,commit_id,func_after,func_before,vul\n0,CWE-78,c1,f(){b;},f(){a;},1\n,,,,,\n",
        "\xEF\xBB\xBF\"CWE "
        "ID\";Commit_ID;FUNC_AFTER;func_before;vul\r\nCWE-78;c1;\"f(){b;}\";\"f(){a;}\";TRUE",
        "Our fixes||\r||\rcode|fixed|cwe|commit\rf(){a;}|f(){b;}|78.0|c1\r",
        "code,fixed,cwe,commit\nf(){a;},f(){b;},\"['CWE-78', 'CWE-77']\",\" c1 \"\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(GPtrArray) samples = read_text(forms[i], NULL);
        g_assert(samples);
        assert_int_equal(samples->len, 1);
        const sample *pair = samples->pdata[0];
        g_autofree char *found =
            g_strdup_printf("%s %s %s %s %u %d", pair->name, pair->code, pair->fixed, pair->commit,
                            pair->cwe, pair->vulnerable);
        assert_string_equal(found, "f f(){a;} f(){b;} c1 78 1");
    }
}

static void names_what_is_wrong_with_data(void **state)
{
    static const char *const flawed[][2] = {
        {"{\"func\":\"f\",\"target\":1}\n{\"func\":", "data, line 2"},
        {"[{\"func\":\"f\",\"target\":1},{\"func\":\"g\"}]", "entry 2: it has no label"},
        {"{\"func\":\"f\",\"target\":2}", "its label is \"2\""},
        {"code,vul\n\"a\nb\",1\n\"c,0\n", "line 4: the quotes"},
        {"name,vul\nf,1\n", "line 2: it has no \"code\""},
        {"vul,code\n1,f(a, b){}\n", "line 2: it has more cells"},
        {"code,vul,vul\nf,0,1\n", "have one name"},
        {"{\"func\":\"f\",\"target\":1,\"target\":0}", "duplicate"},
        {"code,vul\n", "holds no functions"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(flawed); i++) {
        ferrule_error error;
        assert_null(read_text(flawed[i][0], &error));
        assert_contains(error.message, flawed[i][1]);
    }
}

static code_traits traits_of_text(const char *code)
{
    g_autoptr(code_unit) unit = code_unit_parse("test.c", code, strlen(code), NULL);
    return traits_of(code, sole_function(unit));
}

/* The two share 9 of 11 distinct tokens. Their trees are block(return(name)), of 5 marks, and
 * block(return(binary(name integer))), of 8, which is 3 insertions away. */
static void similarity_follows_its_formula(void **state)
{
    g_auto(code_traits) a = traits_of_text("int f(int x) { return x; }");
    g_auto(code_traits) b = traits_of_text("int f(int x)\n{\n    return x + 1; // one more\n}");
    assert_true(fabs(similarity_lexical(&a, &b) - 9.0 / 11) < 1e-9);
    assert_true(fabs(similarity_syntactic(&a, &b) - 10.0 / 13) < 1e-9);
    assert_true(fabs(similarity_mixed(&a, &b) - (0.7 * 9 / 11 + 0.3 * 10 / 13)) < 1e-9);
}

static known_index *small_index(void)
{
    g_autoptr(GPtrArray) samples =
        read_text("code,fixed,vulnerable,cwe,advisory\n"
                  "void blink(int led) { gpio_set(led); delay(5); },,0,,\n"
                  "void drop(node *n) { free(n); use(n); },,1,416,CVE-2\n"
                  "\"" HEAD TAIL "\",\"" HEAD CHECK TAIL "\",1,787,CVE-1\n"
                  "void blink(int led)  { gpio_set(led); /* again */ delay(5); },,0,,\n",
                  NULL);
    known_index *index = known_index_new(embedder_name(&(embedder){0}));
    assert_true(known_index_add(index, samples, &(embedder){0}, NULL, NULL));
    assert_int_equal(index->samples->len, 3);
    return index;
}

static void keep_vector(void *context, GArray *vector, const char *problem)
{
    *(GArray **)context = g_array_ref(vector);
}

static void chooses_the_nearest_of_a_class(void **state)
{
    const char *code =
        "int next(struct packet *packet, char *value, unsigned length, int kind) {" TAIL;
    g_autoptr(known_index) index = small_index();
    g_auto(code_traits) traits = traits_of_text(code);
    g_autoptr(GArray) vector = NULL;
    embedder_embed(&(embedder){0}, code, keep_vector, &vector);
    static const struct {
        unsigned cwe, count;
        const char *first;
    } cases[] = {{0, 2, "read_option"}, {416, 1, "drop"}, {22, 2, "read_option"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) chosen =
            demonstrations_choose(index, &(demonstration_query){vector, &traits, cases[i].cwe, 2});
        assert_int_equal(chosen->len, cases[i].count);
        assert_string_equal(((sample *)chosen->pdata[0])->name, cases[i].first);
    }
}

static void an_index_survives_its_file_and_no_damage(void **state)
{
    g_autoptr(known_index) index = small_index();
    g_autoptr(GByteArray) file = known_index_encode(index);
    g_autoptr(known_index) copy = known_index_decode(bytes_of_array(file), "index", NULL);
    g_autoptr(GByteArray) again = known_index_encode(copy);
    assert_same_bytes(bytes_of_array(again), bytes_of_array(file));
    for (guint place = 0; place < file->len; place += place < 64 ? 1 : 97) {
        assert_null(known_index_decode((bytes){file->data, place}, "index", NULL));
        file->data[place] ^= 4;
        assert_null(known_index_decode(bytes_of_array(file), "index", NULL));
        file->data[place] ^= 4;
    }
}

/* These bytes are the format, and are never to be changed. */
static void reads_and_writes_version_1(void **state)
{
    // clang-format off
    static const char stored[] = "FRLKNOWN\1\0\0\0" "\x02\x1C\xD9\x39"
        "\1\0\0\0m" "\2\0\0\0" "\1\0\0\0" /* the embedder, its dimensions, the samples */
        "\1\0\0\0" "\x13\3\0\0" /* vulnerable, CWE-787 */
        "\1\0\0\0a" "\1\0\0\0b" "\1\0\0\0f" "\3\0\0\0CVE" "\1\0\0\0c" "\1\0\0\0n"
        "\0\0\0\x3F" "\0\0\x80\xBF";
    // clang-format on
    const bytes file = {(const uint8_t *)stored, sizeof stored - 1};
    g_autoptr(known_index) index = known_index_decode(file, "index", NULL);
    g_assert(index && index->samples->len == 1);
    const sample *pair = index->samples->pdata[0];
    const GArray *vector = index->vectors->pdata[0];
    g_autofree char *found = g_strdup_printf(
        "%s %d %u %s %s %s %s %s %s %g %g", index->embedder_name, pair->vulnerable, pair->cwe,
        pair->code, pair->fixed, pair->name, pair->advisory, pair->commit, pair->note,
        (double)g_array_index(vector, float, 0), (double)g_array_index(vector, float, 1));
    assert_string_equal(found, "m 1 787 a b f CVE c n 0.5 -1");
    g_autoptr(GByteArray) again = known_index_encode(index);
    assert_same_bytes(bytes_of_array(again), file);
}

/* Stored vectors are compared with fresh ones, so a change here needs a new name for the embedder.
 */
static void the_built_in_embedding_stays_as_it_is(void **state)
{
    g_autoptr(GArray) vector = NULL;
    embedder_embed(&(embedder){0}, HEAD TAIL, keep_vector, &vector);
    double sum = 0;
    for (guint i = 0; i < vector->len; i++)
        sum += g_array_index(vector, float, i) * (double)i;
    g_autofree char *found =
        g_strdup_printf("%s %u %.1f", embedder_name(&(embedder){0}), vector->len, sum);
    assert_string_equal(found, "built-in/1 512 433.1");
}

static void a_pool_gives_no_answer_away(void **state)
{
    g_autoptr(known_index) index = small_index();
    g_autoptr(GPtrArray) tested = read_text(
        "code,vulnerable,advisory\n\"\n\n" HEAD CHECK TAIL "\",0,\ng(){},1,CVE-2\n", NULL);
    assert_int_equal(known_index_exclude(index, tested), 2);
    assert_string_equal(((sample *)index->samples->pdata[0])->name, "blink");
}

/* The line at which the fix is missing, or 0. */
static uint32_t unpatched_at(const char *code, bool renamed)
{
    g_autoptr(GString) text = g_string_new(code);
    static const char *const names[][2] = {
        {"read_option", "vendor_get"}, {"packet", "frame"}, {"length", "n"}, {"value", "out"}};
    for (size_t i = 0; renamed && i < G_N_ELEMENTS(names); i++)
        g_string_replace(text, names[i][0], names[i][1], 0);
    g_autoptr(known_index) index = small_index();
    g_autoptr(copy_finder) finder = copy_finder_new(index->samples);
    g_autoptr(GArray) tokens = listing_tokenise(text->str),
                      matches = copy_finder_match(finder, tokens);
    return matches->len ? g_array_index(matches, copy_match, 0).line : 0;
}

static void tells_a_copy_from_its_fix(void **state)
{
    for (int renamed = 0; renamed < 2; renamed++) {
        assert_int_equal(unpatched_at(HEAD TAIL, renamed), 5);
        assert_int_equal(unpatched_at("/* ours */\nstatic " HEAD "// copy it\n" TAIL, renamed), 7);
        assert_int_equal(unpatched_at(HEAD CHECK TAIL, renamed), 0);
        assert_int_equal(unpatched_at(HEAD "length = MIN(length, 15);\n" TAIL, renamed), 0);
        assert_int_equal(unpatched_at(HEAD "return kind; }", renamed), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_data_set_alike),
        cmocka_unit_test(names_what_is_wrong_with_data),
        cmocka_unit_test(similarity_follows_its_formula),
        cmocka_unit_test(chooses_the_nearest_of_a_class),
        cmocka_unit_test(an_index_survives_its_file_and_no_damage),
        cmocka_unit_test(reads_and_writes_version_1),
        cmocka_unit_test(the_built_in_embedding_stays_as_it_is),
        cmocka_unit_test(a_pool_gives_no_answer_away),
        cmocka_unit_test(tells_a_copy_from_its_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
