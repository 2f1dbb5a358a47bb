#include "services/vulnd/llm/ask/hearing.h"

enum {
    FRAMING_TOKENS = 64, /* the chat's own markup, and a reminder of the reply's form */
    LEAST_EVIDENCE_TOKENS = 150,
    LONGEST_PASSAGE_TOKENS = 400,
    MOST_REFITS = 2,
};

typedef struct hearing hearing;
typedef struct sitting sitting;

typedef struct {
    sitting *owner;
    strategy_step step;
} question;

/* One slice and one class. */
struct sitting {
    hearing *owner;
    const char *evidence;
    proceedings record;
    question questions[STEP_COUNT];
    size_t unanswered;
    char *problem;
};

struct hearing {
    const examiner *asker;
    hearing_matter matter;
    opinion_handler handle;
    void *context;
    GPtrArray *texts;
    sitting *sittings;
    size_t count, unfinished;
    unsigned refits;
    bool overflowed;
};

static answer_form form_for(const examiner *asker, const llm_model *model, answer_kind kind)
{
    return (answer_form){kind, asker->explicit_reasoning, model->format == LLM_FORMAT_TEXT,
                         model->reply_tokens};
}

static size_t prompt_room(const llm_model *model)
{
    return model->context_tokens - model->reply_tokens;
}

bool examiner_measure(examiner *asker, ferrule_error *error)
{
    const llm_model *tighter =
        prompt_room(asker->judge) < prompt_room(asker->model) ? asker->judge : asker->model;
    size_t room = prompt_room(tighter);
    asker->way.passage_tokens = MIN(room / 12, LONGEST_PASSAGE_TOKENS);
    g_autoptr(GString) fixed = g_string_new(asker->way.wording->texts[TEMPLATE_SYSTEM]);
    answer_instruct(&(answer_form){ANSWER_JUDGEMENT, asker->explicit_reasoning, false, 0}, fixed);
    size_t taken = llm_count_tokens(fixed->str) + strategy_tokens(&asker->way) + FRAMING_TOKENS;
    asker->evidence_tokens = room - MIN(taken, room);
    return asker->evidence_tokens >= LEAST_EVIDENCE_TOKENS ||
           error_set(error, FERRULE_INVALID,
                     "%s has no room for code: the instructions take %zu tokens of %zu; raise its "
                     "context=, or lower its reply=",
                     tighter->label, taken, room);
}

static opinion opinion_of(const hearing *held, const sitting *part)
{
    if (part->problem)
        return (opinion){.reason = g_strdup(part->problem)};
    const char *fix;
    const GArray *rows = held->matter.facts.code->rows;
    answer said = strategy_decision(&held->asker->way, &part->record, &fix);
    return (opinion){
        .verdict = said.vulnerable ? VERDICT_VULNERABLE : VERDICT_CLEAN,
        .cwe = said.cwe,
        .grade = said.grade,
        .confidence = said.confidence,
        .line = said.line > 0 && said.line <= rows->len ? listing_at(rows, said.line - 1)->line : 0,
        .reason = g_strdup(said.text),
        .fix = g_strdup(fix),
        .voters = g_strdup(held->asker->model->label)};
}

static void open_sittings(hearing *held);

/* If a server finds a prompt too long after all, the evidence is fitted to half the room. */
static void close_sittings(hearing *held)
{
    g_auto(opinion) view = {0};
    for (size_t i = 0; i < held->count; i++) {
        opinion part = opinion_of(held, &held->sittings[i]);
        opinion_add_part(&view, &part);
        proceedings_clear(&held->sittings[i].record);
        g_free(held->sittings[i].problem);
    }
    g_clear_pointer(&held->sittings, g_free);
    g_clear_pointer(&held->texts, g_ptr_array_unref);
    if (held->overflowed && view.verdict == VERDICT_UNDETERMINED && held->refits++ < MOST_REFITS) {
        open_sittings(held);
        return;
    }
    held->handle(held->context, &view);
    g_free(held);
}

/* Models invent CWE numbers, so only those with a definition are believed. */
static bool accept_answer(void *context, json_t *content, ferrule_error *error)
{
    const question *asked = context;
    answer *said = &asked->owner->record.answers[asked->step];
    if (!answer_parse(strategy_steps[asked->step].kind,
                      json_is_string(content) ? json_string_value(content) : "", said, error))
        return false;
    g_autofree char *definition =
        template_definition(asked->owner->owner->asker->way.wording, said->cwe);
    said->cwe = definition ? said->cwe : 0;
    return true;
}

static void advance(sitting *part);

static void finish_question(void *context, llm_outcome outcome, const char *problem)
{
    sitting *part = ((const question *)context)->owner;
    part->owner->overflowed |= outcome == LLM_TOO_LONG;
    if (!part->problem)
        part->problem = g_strdup(problem);
    if (--part->unanswered == 0)
        advance(part);
}

static void put_question(sitting *part, strategy_step step)
{
    const examiner *asker = part->owner->asker;
    const llm_model *model = strategy_steps[step].is_for_judge ? asker->judge : asker->model;
    answer_form form = form_for(asker, model, strategy_steps[step].kind);
    g_autoptr(json_t) schema = answer_schema(&form);
    g_autoptr(GString) prompt = g_string_append_c(g_string_new(part->evidence), '\n');
    strategy_ask(&asker->way, &part->record, step, prompt);
    answer_instruct(&form, prompt);
    part->questions[step] = (question){part, step};
    part->unanswered++;
    llm_client_ask(asker->client,
                   &(llm_request){.model = model,
                                  .subject = part->owner->matter.label,
                                  .step = strategy_steps[step].name,
                                  .question = {asker->way.wording->texts[TEMPLATE_SYSTEM],
                                               prompt->str, schema, NULL},
                                  .accept = accept_answer,
                                  .finish = finish_question,
                                  .context = &part->questions[step]});
}

static void advance(sitting *part)
{
    hearing *held = part->owner;
    unsigned steps = part->problem ? 0 : strategy_next(&held->asker->way, &part->record);
    for (strategy_step step = 0; step < STEP_COUNT; step++)
        if (steps >> step & 1)
            put_question(part, step);
    if (!steps && --held->unfinished == 0)
        close_sittings(held);
}

static void give_up(hearing *held)
{
    g_auto(opinion) view = {.reason = g_strdup_printf(
                                "%s: the function does not fit the context, even in slices; %s",
                                held->asker->model->label,
                                held->refits ? "raise the server's own limit" : "raise context=")};
    held->handle(held->context, &view);
    g_free(held);
}

/* Which side the judge reads first follows from the evidence: it is even-handed, and repeatable. */
static void open_sittings(hearing *held)
{
    const examiner *asker = held->asker;
    const GArray *classes = held->matter.classes;
    held->texts = evidence_fit(&held->matter.facts, asker->way.wording, asker->layout,
                               asker->evidence_tokens >> held->refits);
    if (!held->texts) {
        give_up(held);
        return;
    }
    size_t count = held->count = held->unfinished = (size_t)held->texts->len * classes->len;
    sitting *sittings = held->sittings = g_new0(sitting, count);
    held->overflowed = false;
    for (size_t i = 0; i < count; i++) {
        const char *text = held->texts->pdata[i / classes->len];
        sittings[i] =
            (sitting){.owner = held,
                      .evidence = text,
                      .record = {.cwe = g_array_index(classes, unsigned, i % classes->len),
                                 .defence_first = listing_hash(text, strlen(text)) & 1}};
        advance(&sittings[i]);
    }
}

void hearing_hold(const examiner *asker, const hearing_matter *matter, opinion_handler handle,
                  void *context)
{
    hearing held = {.asker = asker, .matter = *matter, .handle = handle, .context = context};
    open_sittings(g_memdup2(&held, sizeof held));
}
