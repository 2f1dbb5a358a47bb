#include "services/vulnd/llm/ask/answer.h"

#include "services/vulnd/llm/known/sample.h"

/* Servers turn a length into a grammar, and refuse one with thousands of repeats. */
enum { LONGEST_TEXT = 1900, LONGEST_REASON = 400 };

typedef enum { FIELD_TEXT, FIELD_SENTENCE, FIELD_FLAG, FIELD_GRADE, FIELD_NUMBER } field_type;

#define KIND(kind) (1U << (kind))
#define VERDICTS (KIND(ANSWER_VERDICT) | KIND(ANSWER_JUDGEMENT))
#define DECISIONS (VERDICTS | KIND(ANSWER_GRADE))

#define STEPS "step by step, what each input is, what it reaches, and what checks it"

/* In the order in which a model writes them: the first, its analysis, only on request. */
static const struct {
    const char *name;
    field_type type;
    unsigned kinds;
    const char *meaning;
} fields[] = {
    {"analysis", FIELD_TEXT, DECISIONS, STEPS},
    {"vulnerable", FIELD_FLAG, VERDICTS, "true or false"},
    {"grade", FIELD_GRADE, KIND(ANSWER_GRADE), "0, 1, 2 or 3"},
    {"confidence", FIELD_NUMBER, KIND(ANSWER_JUDGEMENT), "from 1 to 100"},
    {"cwe", FIELD_NUMBER, DECISIONS | KIND(ANSWER_ARGUMENT), "the flaw's CWE number, or 0"},
    {"line", FIELD_NUMBER, DECISIONS, "the flaw's line, or 0"},
    {"reason", FIELD_SENTENCE, DECISIONS, "one sentence"},
    {"argument", FIELD_TEXT, KIND(ANSWER_ARGUMENT), "your argument"},
    {"fix", FIELD_TEXT, KIND(ANSWER_FIX), "the changed lines"},
};

void answer_clear(answer *said)
{
    g_free(said->text);
    *said = (answer){0};
}

static bool is_asked(const answer_form *form, size_t field)
{
    return fields[field].kinds & KIND(form->kind) && (field > 0 || form->explicit_reasoning);
}

/* Lengths keep a rambling model within its reply's tokens, so that the object gets closed. */
static json_t *field_schema(field_type type, size_t reply_tokens)
{
    size_t longest = type == FIELD_TEXT ? MIN(reply_tokens * 3 / 2, LONGEST_TEXT)
                                        : MIN(reply_tokens / 2, LONGEST_REASON);
    switch (type) {
    case FIELD_FLAG:
        return json_pack("{ss}", "type", "boolean");
    case FIELD_GRADE:
        return json_pack("{ss s[iiii]}", "type", "integer", "enum", 0, 1, 2, ANSWER_HIGHEST_GRADE);
    case FIELD_NUMBER:
        return json_pack("{ss si si}", "type", "integer", "minimum", 0, "maximum", 99999);
    default:
        return json_pack("{ss si si}", "type", "string", "minLength", 1, "maxLength", (int)longest);
    }
}

json_t *answer_schema(const answer_form *form)
{
    json_t *properties = json_object(), *required = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!is_asked(form, i))
            continue;
        json_object_set_new(properties, fields[i].name,
                            field_schema(fields[i].type, form->reply_tokens));
        json_array_append_new(required, json_string(fields[i].name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

static void instruct_free_text(const answer_form *form, GString *prompt)
{
    if (!(KIND(form->kind) & DECISIONS)) {
        g_string_append(prompt, "Reply in plain text.");
        return;
    }
    g_string_append_printf(
        prompt, "Write %s. Name any flaw as in \"CWE-787 at line 4\". End with %s.",
        form->explicit_reasoning ? "out, " STEPS : "one sentence",
        form->kind == ANSWER_GRADE
            ? "the grade between <result> and </result>"
            : "<result>YES</result> if it is vulnerable, or else <result>NO</result>");
}

void answer_instruct(const answer_form *form, GString *prompt)
{
    if (form->free_text) {
        instruct_free_text(form, prompt);
        return;
    }
    g_string_append(prompt, "Reply with one JSON object and nothing else. Its keys:");
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (is_asked(form, i))
            g_string_append_printf(prompt, "\n\"%s\": %s", fields[i].name, fields[i].meaning);
}

/* A verdict as 0 or 1, or a grade; -1 for anything else. */
static int read_word(answer_kind kind, const char *text)
{
    g_autofree char *word = g_ascii_strdown(text, -1);
    g_strstrip(g_strdelimit(word, "*`\"'.", ' '));
    if (kind == ANSWER_GRADE)
        return word[0] >= '0' && word[0] <= '0' + ANSWER_HIGHEST_GRADE && !word[1] ? word[0] - '0'
                                                                                   : -1;
    if (g_strv_contains((const char *[]){"yes", "true", "vulnerable", NULL}, word))
        return 1;
    const char *denials[] = {"no", "false", "non-vulnerable", "not vulnerable", NULL};
    return g_strv_contains(denials, word) ? 0 : -1;
}

/* A string's text, and the JSON of anything else. */
static char *spell(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value))
        return g_strdup("");
    return json_is_string(value) ? g_strdup(json_string_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY);
}

static unsigned number_at(const json_t *object, const char *key)
{
    g_autofree char *text = spell(object, key);
    return sample_parse_cwe(text);
}

static int read_object(answer_kind kind, const json_t *object, answer *said)
{
    said->cwe = number_at(object, "cwe");
    said->line = number_at(object, "line");
    said->confidence = kind == ANSWER_JUDGEMENT ? number_at(object, "confidence") : 0;
    said->confidence = said->confidence <= 100 ? said->confidence : 0;
    said->text = spell(object, kind == ANSWER_FIX        ? "fix"
                               : kind == ANSWER_ARGUMENT ? "argument"
                                                         : "reason");
    g_autofree char *word = spell(object, kind == ANSWER_GRADE ? "grade" : "vulnerable");
    return read_word(kind, word);
}

static unsigned first_number(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *digits =
        g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    return digits ? sample_parse_cwe(digits) : 0;
}

/* Every <result> must say the same. With none, the reply must be that one word. */
static int read_prose(answer_kind kind, const char *text, answer *said)
{
    g_autoptr(GRegex) tags = g_regex_new("<result>([^<]*+)</result>", G_REGEX_CASELESS, 0, NULL);
    g_auto(GStrv) pieces = g_regex_split(tags, text, 0); /* prose and results, by turns */
    GString *prose = g_string_new(NULL);
    int decision = read_word(kind, text);
    for (size_t i = 0; pieces[i]; i++) {
        if (i % 2 == 0)
            g_string_append(prose, pieces[i]);
        else
            decision =
                i == 1 || decision == read_word(kind, pieces[i]) ? read_word(kind, pieces[i]) : -1;
    }
    said->text = g_string_free(prose, FALSE);
    said->cwe = first_number("CWE-([0-9]+)", text);
    said->line = first_number("\\bline ([0-9]+)", text);
    return decision;
}

/* The reply if it is one object, bare or in a Markdown fence. An object amid prose may be a
 * quotation, so it does not count. */
static json_t *whole_object(const char *text)
{
    const char *end = text + strlen(text), *newline = strchr(text, '\n');
    if (g_str_has_prefix(text, "```") && g_str_has_suffix(text, "```") && newline) {
        text = newline;
        end -= 3;
    }
    g_autoptr(json_t) value = json_loadb(text, (size_t)(end - text), JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(value) ? g_steal_pointer(&value) : NULL;
}

/* NULL if the thinking never ends. Some servers leave out its opening tag. */
static char *after_thinking(const char *reply)
{
    const char *end = g_strrstr(reply, "</think>");
    if (!end && strstr(reply, "<think>"))
        return NULL;
    return g_strstrip(g_strdup(end ? end + strlen("</think>") : reply));
}

bool answer_parse(answer_kind kind, const char *reply, answer *said, ferrule_error *error)
{
    g_autoptr(json_t) object = whole_object(reply);
    g_autofree char *text = object ? NULL : after_thinking(reply);
    if (!object && !text)
        return error_set(error, FERRULE_INVALID, "its thinking never ends");
    if (!object)
        object = whole_object(text);
    g_auto(answer) read = {0};
    int decision = object ? read_object(kind, object, &read) : read_prose(kind, text, &read);
    g_strstrip(read.text);
    if (KIND(kind) & DECISIONS ? decision < 0 : !*read.text)
        return error_set(error, FERRULE_INVALID, "it holds no clear %s",
                         kind == ANSWER_GRADE    ? "grade"
                         : KIND(kind) & VERDICTS ? "verdict"
                                                 : "answer");
    read.vulnerable = KIND(kind) & VERDICTS && decision == 1;
    read.grade = kind == ANSWER_GRADE ? (unsigned)decision : 0;
    answer_clear(said);
    *said = read;
    read = (answer){0};
    return true;
}
