#include "services/vulnd/llm/ask/template.h"

#include "common/sdk/member/file.h"
#include "services/vulnd/code/source.h"
#include "services/vulnd/llm/ask/built_in.h"
#include "services/vulnd/llm/known/walk.h"

enum { LARGEST_TEMPLATE = 256 << 10, DEEPEST_SECTION = 16 };

static const struct {
    const char *file_name, *built_in;
    const char *names; /* of its values, each between spaces */
} catalogue[TEMPLATE_COUNT] = {
    [TEMPLATE_SYSTEM] = {"system.txt", built_in_system, " "},
    [TEMPLATE_EVIDENCE] = {"evidence.txt", built_in_evidence,
                           " code sliced nodes edges examples warning "},
    [TEMPLATE_EXAMPLE] = {"example.txt", built_in_example, " vulnerable cwe code note changes "},
    [TEMPLATE_WEAKNESSES] = {"weaknesses.txt", built_in_weaknesses, " "},
    [TEMPLATE_BASIC] = {"basic.txt", built_in_basic, " "},
    [TEMPLATE_CWE] = {"cwe.txt", built_in_cwe, " cwe definition "},
    [TEMPLATE_FIX] = {"fix.txt", built_in_fix, " cwe claim "},
    [TEMPLATE_RECHECK] = {"recheck.txt", built_in_recheck, " cwe fix "},
    [TEMPLATE_GRADE] = {"grade.txt", built_in_grade, " "},
    [TEMPLATE_PROSECUTE] = {"prosecute.txt", built_in_prosecute, " cwe words "},
    [TEMPLATE_DEFEND] = {"defend.txt", built_in_defend, " cwe words "},
    [TEMPLATE_REBUT] = {"rebut.txt", built_in_rebut, " cwe words vulnerable argument "},
    [TEMPLATE_PLEA] = {"plea.txt", built_in_plea, " vulnerable argument rebuttal "},
    [TEMPLATE_JUDGE] = {"judge.txt", built_in_judge, " cwe pleas "},
};

typedef struct {
    const char *start, *end;
    char sign; /* '#', '^', '/' or 0 */
    char name[16];
} tag;

/* A tag that is malformed has an empty name. */
static bool next_tag(const char *text, tag *found)
{
    *found = (tag){.start = strstr(text, "{{")};
    if (!found->start)
        return false;
    const char *name = found->start + 2;
    if (*name && strchr("#^/", *name))
        found->sign = *name++;
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz");
    found->end = name + length;
    if (length < sizeof found->name && g_str_has_prefix(found->end, "}}")) {
        memcpy(found->name, name, length);
        found->end += 2;
    }
    return true;
}

const char *template_file_name(template_id id)
{
    return catalogue[id].file_name;
}

static size_t line_of(const char *text, const char *place)
{
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

bool template_check(template_id id, const char *text, const char *origin, ferrule_error *error)
{
    tag open[DEEPEST_SECTION], found = {.end = text};
    size_t depth = 0;
    while (next_tag(found.end, &found)) {
        g_autofree char *word = g_strdup_printf(" %s ", found.name);
        bool closes = found.sign == '/';
        if (!strstr(catalogue[id].names, word))
            return error_set(error, FERRULE_INVALID, "%s, line %zu: this tag names no value; %s%s",
                             origin, line_of(text, found.start),
                             catalogue[id].names[1] ? "use one of:" : "this file takes none",
                             catalogue[id].names);
        if (closes ? depth == 0 || strcmp(open[--depth].name, found.name) != 0
                   : found.sign && depth == DEEPEST_SECTION)
            return error_set(error, FERRULE_INVALID,
                             "%s, line %zu: sections must nest, at most %d deep; check {{%c%s}}",
                             origin, line_of(text, found.start), DEEPEST_SECTION, found.sign,
                             found.name);
        if (found.sign && !closes)
            open[depth++] = found;
    }
    if (depth > 0)
        return error_set(error, FERRULE_INVALID,
                         "%s, line %zu: this section never ends; add {{/%s}}", origin,
                         line_of(text, open[depth - 1].start), open[depth - 1].name);
    return id != TEMPLATE_EVIDENCE || strstr(text, "{{code}}") ||
           error_set(error, FERRULE_INVALID, "%s would show the model no code; add {{code}}",
                     origin);
}

static bool load_file(templates *set, const char *folder, const char *name, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    template_id id = 0;
    while (id < TEMPLATE_COUNT && strcmp(name, catalogue[id].file_name) != 0)
        id++;
    if (id == TEMPLATE_COUNT)
        return error_set(
            error, FERRULE_INVALID,
            "%s is not a template's name; see them with: ferrule code templates FOLDER", path);
    g_autoptr(secret_bytes) content = file_read(path, LARGEST_TEMPLATE, error);
    if (!content)
        return false;
    bytes raw = bytes_unmarked(bytes_of_array(content));
    if (!g_utf8_validate_len((const char *)raw.data, raw.size, NULL))
        return error_set(error, FERRULE_INVALID, "%s is not UTF-8 text; save it as UTF-8", path);
    GString *text = g_string_new_len((const char *)raw.data, (gssize)raw.size);
    g_string_replace(text, "\r\n", "\n", 0);
    g_strdelimit(text->str, "\r", '\n');
    if (!g_str_has_suffix(text->str, "\n"))
        g_string_append_c(text, '\n');
    g_free(set->texts[id]);
    set->texts[id] = g_string_free(text, FALSE);
    return template_check(id, set->texts[id], path, error);
}

static bool is_template(const char *name)
{
    return code_path_ends_among(name, "txt");
}

templates *templates_load(const char *folder, ferrule_error *error)
{
    g_autoptr(templates) set = g_new(templates, 1);
    for (template_id id = 0; id < TEMPLATE_COUNT; id++)
        set->texts[id] = g_strdup(catalogue[id].built_in);
    g_autoptr(GPtrArray) names =
        folder ? walk_files(folder, is_template, error) : g_ptr_array_new();
    for (guint i = 0; names && i < names->len; i++)
        if (!load_file(set, folder, names->pdata[i], error))
            return NULL;
    return names ? g_steal_pointer(&set) : NULL;
}

void templates_free(templates *set)
{
    for (template_id id = 0; set && id < TEMPLATE_COUNT; id++)
        g_free(set->texts[id]);
    g_free(set);
}

static const char *value_of(const template_value *values, const char *name)
{
    while (values && values->name && strcmp(values->name, name) != 0)
        values++;
    return values && values->text ? values->text : "";
}

void template_fill(const templates *set, template_id id, const template_value *values, GString *out)
{
    const char *start = set->texts[id], *text = start;
    size_t hidden = 0; /* sections open since one was found to be left out */
    for (tag found; next_tag(text, &found); text = found.end) {
        const char *value = value_of(values, found.name);
        if (!hidden)
            g_string_append_len(out, text, found.start - text);
        if (!found.sign && !hidden)
            g_string_append(out, value);
        else if (found.sign == '/')
            hidden -= hidden > 0;
        else if (found.sign)
            hidden += hidden || (found.sign == '#') == !*value;
        /* A section's tag that has a line to itself leaves no blank one. */
        found.end +=
            found.sign && *found.end == '\n' && (found.start == start || found.start[-1] == '\n');
    }
    g_string_append(out, text);
}

char *template_definition(const templates *set, unsigned cwe)
{
    g_autofree char *label = g_strdup_printf("CWE-%u:", cwe);
    const char *text = set->texts[TEMPLATE_WEAKNESSES];
    for (const char *at = text; (at = strstr(at, label)); at++) {
        const char *words = at + strlen(label);
        if (at == text || at[-1] == '\n')
            return g_strstrip(g_strndup(words, strcspn(words, "\n")));
    }
    return NULL;
}

/* What common chat formats take for the end of a turn, and what the reply's parser looks for. */
static bool starts_markup(const char *text)
{
    static const char *const marks[] = {
        "<|",      "<\xEF\xBD\x9C", "<s>",      "</s>",      "<start_of_turn", "<end_of_turn",
        "<think>", "</think>",      "<result>", "</result>", "[INST]",         "[/INST]"};
    for (size_t i = 0; (*text == '<' || *text == '[') && i < G_N_ELEMENTS(marks); i++)
        if (g_ascii_strncasecmp(text, marks[i], strlen(marks[i])) == 0)
            return true;
    return false;
}

char *template_quote(const char *text)
{
    if (!text || !*text)
        return NULL;
    GString *quoted = g_string_new("```\n");
    for (; *text; text++) {
        g_string_append_c(quoted, *text);
        if (starts_markup(text) || (text[0] == '`' && text[1] == '`'))
            g_string_append_c(quoted, ' ');
    }
    g_string_append(quoted, text[-1] == '\n' ? "```" : "\n```");
    return g_string_free(quoted, FALSE);
}
