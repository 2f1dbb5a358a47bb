#include "services/vulnd/llm/ask/strategy.h"

#include "services/vulnd/llm/backend/model.h"

/* Room for a CWE's name and definition, and for the fences around passages. */
enum { FILLING_TOKENS = 60, TOKENS_A_WORD = 2 };

#define BIT(step) (1U << (step))

const step_facts strategy_steps[STEP_COUNT] = {
    [STEP_DETECT] = {"detect", ANSWER_VERDICT, false},
    [STEP_CWE] = {"cwe", ANSWER_VERDICT, false},
    [STEP_FIX] = {"fix", ANSWER_FIX, false},
    [STEP_RECHECK] = {"recheck", ANSWER_VERDICT, true},
    [STEP_GRADE] = {"grade", ANSWER_GRADE, false},
    [STEP_PROSECUTE] = {"prosecute", ANSWER_ARGUMENT, false},
    [STEP_DEFEND] = {"defend", ANSWER_ARGUMENT, false},
    [STEP_REBUT_PROSECUTION] = {"rebut-prosecution", ANSWER_ARGUMENT, false},
    [STEP_REBUT_DEFENCE] = {"rebut-defence", ANSWER_ARGUMENT, false},
    [STEP_JUDGE] = {"judge", ANSWER_JUDGEMENT, true},
};

static const template_id step_templates[STEP_COUNT] = {
    TEMPLATE_BASIC,     TEMPLATE_CWE,    TEMPLATE_FIX,   TEMPLATE_RECHECK, TEMPLATE_GRADE,
    TEMPLATE_PROSECUTE, TEMPLATE_DEFEND, TEMPLATE_REBUT, TEMPLATE_REBUT,   TEMPLATE_JUDGE};

/* The steps of each strategy, round by round. Those of one round are asked together. */
enum { MOST_ROUNDS = 4 };
#define REBUTTALS (BIT(STEP_REBUT_PROSECUTION) | BIT(STEP_REBUT_DEFENCE))
static const unsigned rounds[][MOST_ROUNDS] = {
    [STRATEGY_BASIC] = {BIT(STEP_DETECT)},
    [STRATEGY_CWE] = {BIT(STEP_CWE)},
    [STRATEGY_FIX] = {BIT(STEP_DETECT), BIT(STEP_FIX), BIT(STEP_RECHECK)},
    [STRATEGY_GRADES] = {BIT(STEP_GRADE)},
    [STRATEGY_COURT] = {BIT(STEP_PROSECUTE), BIT(STEP_DEFEND), REBUTTALS, BIT(STEP_JUDGE)},
};

void proceedings_clear(proceedings *record)
{
    for (strategy_step step = 0; step < STEP_COUNT; step++)
        answer_clear(&record->answers[step]);
}

unsigned strategy_next(const strategy *way, const proceedings *record)
{
    const answer *detection = &record->answers[STEP_DETECT];
    if (detection->text && !detection->vulnerable)
        return 0;
    unsigned settled = way->rebuttal ? 0 : REBUTTALS, next = 0;
    for (strategy_step step = 0; step < STEP_COUNT; step++)
        settled |= record->answers[step].text ? BIT(step) : 0;
    for (size_t round = 0; round < MOST_ROUNDS && !next; round++)
        next = rounds[way->kind][round] & ~settled;
    return next;
}

/* The class that was given, or else the one that the accuser chose. The defence learns that much
 * of the prosecution's case, and no more. */
static unsigned class_in_question(const proceedings *record)
{
    return record->cwe ? record->cwe
                       : MAX(record->answers[STEP_DETECT].cwe, record->answers[STEP_PROSECUTE].cwe);
}

/* An earlier answer, quoted, and cut at a word if it is over `tokens`. */
static char *passage(const proceedings *record, strategy_step step, size_t tokens)
{
    const char *whole = record->answers[step].text;
    if (!whole)
        return NULL;
    g_autofree char *text = g_strdup(whole);
    for (size_t count; (count = llm_count_tokens(text)) > tokens;) {
        size_t length = strlen(text) * tokens / count;
        char *space = memrchr(text, ' ', length);
        *(space ? space : g_utf8_prev_char(text + length + 1)) = '\0';
    }
    return template_quote(text);
}

/* A judge favours the longer case, so neither may be much longer than the other. The floor keeps a
 * side that says next to nothing from silencing its opponent. */
static size_t even_length(const strategy *way, const proceedings *record, strategy_step one,
                          strategy_step other)
{
    if (!record->answers[one].text)
        return 0;
    size_t shorter = MIN(llm_count_tokens(record->answers[one].text),
                         llm_count_tokens(record->answers[other].text));
    return CLAMP(shorter * 5 / 4, way->passage_tokens / 3, way->passage_tokens);
}

static char *pleas(const strategy *way, const proceedings *record)
{
    size_t argued = even_length(way, record, STEP_PROSECUTE, STEP_DEFEND);
    size_t rebutted = even_length(way, record, STEP_REBUT_PROSECUTION, STEP_REBUT_DEFENCE);
    GString *text = g_string_new(NULL);
    for (int turn = 0; turn < 2; turn++) {
        bool accuses = turn == record->defence_first;
        g_autofree char *argument = passage(record, accuses ? STEP_PROSECUTE : STEP_DEFEND, argued);
        g_autofree char *rebuttal =
            passage(record, accuses ? STEP_REBUT_PROSECUTION : STEP_REBUT_DEFENCE, rebutted);
        template_fill(way->wording, TEMPLATE_PLEA,
                      TEMPLATE_VALUES({"vulnerable", TEMPLATE_FLAG(accuses)},
                                      {"argument", argument}, {"rebuttal", rebuttal}),
                      text);
    }
    return g_string_free(text, FALSE);
}

void strategy_ask(const strategy *way, const proceedings *record, strategy_step step,
                  GString *prompt)
{
    unsigned number = class_in_question(record);
    bool accused = step == STEP_REBUT_PROSECUTION;
    g_autofree char *cwe = number ? g_strdup_printf("CWE-%u", number) : NULL;
    g_autofree char *definition =
        step == STEP_CWE ? template_definition(way->wording, number) : NULL;
    g_autofree char *words = g_strdup_printf("%zu", way->passage_tokens / TOKENS_A_WORD);
    g_autofree char *claim = passage(record, STEP_DETECT, way->passage_tokens);
    g_autofree char *fix = passage(record, STEP_FIX, way->passage_tokens);
    g_autofree char *argument =
        passage(record, accused ? STEP_PROSECUTE : STEP_DEFEND, way->passage_tokens);
    g_autofree char *cases = step == STEP_JUDGE ? pleas(way, record) : NULL;
    template_fill(way->wording, step_templates[step],
                  TEMPLATE_VALUES({"cwe", cwe}, {"definition", definition}, {"words", words},
                                  {"claim", claim}, {"fix", fix}, {"argument", argument},
                                  {"vulnerable", TEMPLATE_FLAG(accused)}, {"pleas", cases}),
                  prompt);
}

size_t strategy_tokens(const strategy *way)
{
    unsigned steps = 0;
    size_t most = 0;
    for (size_t round = 0; round < MOST_ROUNDS; round++)
        steps |= rounds[way->kind][round];
    for (strategy_step step = 0; step < STEP_COUNT; step++) {
        g_autoptr(GString) prompt = g_string_new(NULL);
        if (steps & BIT(step))
            strategy_ask(way, &(proceedings){0}, step, prompt);
        most = MAX(most, llm_count_tokens(prompt->str));
    }
    size_t passages =
        way->kind == STRATEGY_COURT ? (way->rebuttal ? 4 : 2) : way->kind == STRATEGY_FIX;
    return most + FILLING_TOKENS + passages * way->passage_tokens;
}

answer strategy_decision(const strategy *way, const proceedings *record, const char **fix)
{
    strategy_step last = STEP_COUNT - 1;
    while (last > 0 && !record->answers[last].text)
        last--;
    answer decision = record->answers[last];
    if (last == STEP_GRADE)
        decision.vulnerable = decision.grade >= way->threshold;
    if (last == STEP_CWE || decision.cwe == 0)
        decision.cwe = class_in_question(record);
    if (decision.line == 0)
        decision.line = record->answers[STEP_DETECT].line;
    *fix = decision.vulnerable ? record->answers[STEP_FIX].text : NULL;
    return decision;
}
