/* Random bytes seldom parse, and so never reach the engine. Three inputs in four are therefore read
 * as choices in a small grammar of C; some of those programs are then damaged. */
#include "services/vulnd/code/engine.h"
#include "services/vulnd/code/graph.h"
#include "tests/fuzz/splice.h"

/* In a form, @s is a statement, @e an expression, @v a variable, @t a type and @f a function. The
 * first form of each has no hole, so a program ends when the input does. */
// clang-format off
static const char *const statements[] = {
    ";", "@s\n@s", "@e;", "@v = @e;", "@v = @f(@e, @e, @e);", "@t @v = @e;", "@t @v[@e];", "@t @v;",
    "@t @v[] = {@e, @e};", "if (@e) @s", "if (@e) {@s} else {@s}", "while (@e) {@s}",
    "do {@s} while (@e);", "for (n = @e; n < @e; n++) {@s}", "for (; *p; p++) {@s}", "return @e;",
    "switch (@e) {case 1: @s default: @s}", "break;", "continue;", "goto out;", "{@s\n@s\n@s}",
    "\n#if @e\n@s\n#else\n@s\n#endif\n", "\n#define M(x) @e\n", "try {@s} catch (...) {@s}",
    "delete @v;", "struct s @v = {.a = @e};"};
static const char *const expressions[] = {
    "n", "@v", "0", "-1", "4", "2147483647", "0xffffffffffffffff", "1.5", "'/'", "\"a;b\"",
    "\"%s%n%5d\"", "L\"w\"", "argv[1]", "@v[@e]", "*@e", "&@v", "@v->a", "r.b", "@v++", "--@v",
    "!@e", "-@e", "~@e", "(@e + @e)", "(@e - @e)", "(@e * @e)", "(@e / @e)", "(@e % @e)",
    "(@e << @e)", "(@e >> @e)", "(@e & @e)", "(@e < @e)", "(@e == @e)", "(@e && @e)", "(@e || @e)",
    "(@e ? @e : @e)", "(@v += @e)", "(@t)@e", "sizeof @v", "@f(@e)", "@f(@e, @e)",
    "@f(@e, @e, @e)", "@f(@e, @e, @e, @e)", "@f", "M(@e)", "new @t[@e]", "@v.c_str()", "({@s})"};
static const char *const variables[] = {"n", "p", "q", "b", "r", "password", "shared", "x"};
static const char *const types[] = {
    "int", "char", "char *", "size_t", "unsigned char", "long", "double", "struct s", "struct s *",
    "void *", "FILE *", "static int"};
static const char *const functions[] = {
    "g", "main", "q", "malloc", "calloc", "realloc", "free", "alloca", "strcpy", "strncpy", "strcat",
    "strncat", "strlen", "strdup", "strcmp", "strchr", "strstr", "strspn", "strcspn", "strtok",
    "memcpy", "memset", "sprintf", "snprintf", "printf", "scanf", "sscanf", "fgets", "read", "getenv",
    "atoi", "isalnum", "system", "fopen", "fclose", "open", "close", "access", "realpath", "assert",
    "exit", "rand", "signal", "pthread_create", "pthread_mutex_lock", "pthread_join", "MD5"};
// clang-format on

#define PROGRAM                                                                                    \
    "struct s {int a; char b[4]; struct s *x;} r; int shared; char *password;\n"                   \
    "int g(char *p, int n, char **argv) {char b[8], *q;\n@s\nout: return @e;}\n"                   \
    "int main(int n, char **argv) {char b[16], *p = b, *q = 0;\n@s\n@s\nout: return 0;}\n"

#define CHOOSE(forms, choice) (forms)[(choice) % G_N_ELEMENTS(forms)]

static void expand(GString *out, const char *form, bytes_reader *choices, unsigned depth)
{
    for (; *form; form++) {
        if (*form != '@') {
            g_string_append_c(out, *form);
            continue;
        }
        uint8_t choice = depth < 12 && choices->rest.size ? bytes_read_u8(choices) : 0;
        char hole = *++form;
        expand(out,
               hole == 's'   ? CHOOSE(statements, choice)
               : hole == 'e' ? CHOOSE(expressions, choice)
               : hole == 'v' ? CHOOSE(variables, choice)
               : hole == 't' ? CHOOSE(types, choice)
                             : CHOOSE(functions, choice),
               choices, depth + 1);
    }
}

static spliced make_source(uint8_t mode, bytes_reader *input)
{
    bytes_reader none = {0};
    if (mode % 4 == 0)
        return splice_sample(input->rest, &none);
    g_autoptr(GString) program = g_string_new(NULL);
    expand(program, PROGRAM, input, 0);
    return splice_sample(bytes_of_text(program->str), mode % 4 == 1 ? input : &none);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static code_rules *rules;
    if (!rules)
        rules = code_rules_new();
    bytes_reader input = {.rest = {data, size}};
    uint8_t mode = bytes_read_u8(&input);
    g_auto(spliced) source = make_source(mode, &input);
    g_autoptr(code_unit) unit =
        code_unit_parse(mode & 4 ? "in.cpp" : "in.c", (const char *)source.data, source.size,
                        &(code_parse_options){.assume_features = mode & 8});
    g_assert_true(g_utf8_validate(unit->text, -1, NULL));
    for (guint i = 0; i < unit->functions->len; i++)
        code_graph_free(code_graph_new(unit->functions->pdata[i], true));
    g_autoptr(code_results) results = code_results_new();
    code_analyse(rules, unit, results);
    return 0;
}
