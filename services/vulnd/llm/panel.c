#include "services/vulnd/llm/panel.h"

#include "common/runtime/config.h"
#include "services/vulnd/llm/known/demonstration.h"

enum {
    DEFAULT_THRESHOLD = 2,
    DEFAULT_EXAMPLES = 2,
    MOST_EXAMPLES = 16,
    MOST_MODELS = 16,
    MOST_CLASSES = 64
};

struct panel {
    llm_model *members[MOST_MODELS], *judge, *embedding_model;
    examiner examiners[MOST_MODELS];
    size_t count;
    examiner common; /* what the examiners share */
    templates *wording;
    GArray *classes;
    uint64_t examples;
    embedder vectors;
    const known_index *index;
};

typedef struct inquiry inquiry;

typedef struct {
    inquiry *owner;
    size_t member;
} seat;

struct inquiry {
    panel *models;
    char *label, *text, *warning;
    GArray *classes, *lines;
    GPtrArray *examples;
    const subject *code;
    opinion_handler handle;
    void *context;
    seat seats[MOST_MODELS];
    opinion views[MOST_MODELS];
    size_t unheard;
};

/* Counts from 0, which is also the default. */
static bool read_choice(const char *option, const char *text, const char *const *choices,
                        uint32_t *choice, ferrule_error *error)
{
    uint32_t position = 1;
    bool known = !text || config_read_choice(choices, option, text, &position, error);
    *choice = position - 1;
    return known;
}

static bool read_classes(panel *models, char **lists, ferrule_error *error)
{
    g_autofree char *joined = lists ? g_strjoinv(",", lists) : g_strdup("");
    g_auto(GStrv) words = g_strsplit(joined, ",", -1);
    for (char **word = words; *word; word++) {
        unsigned cwe = sample_parse_cwe(g_strstrip(*word));
        if (cwe == 0 || models->classes->len == MOST_CLASSES)
            return error_set(error, FERRULE_INVALID,
                             "--cwe cannot take \"%s\"; give up to %d classes, as in 787,CWE-416",
                             *word, MOST_CLASSES);
        g_array_append_val(models->classes, cwe);
    }
    return true;
}

static bool read_method(panel *models, const review_options *options, ferrule_error *error)
{
    static const char *const strategies[] = {"basic", "cwe", "fix", "grades", "court", NULL};
    static const char *const layouts[] = {"auto", "full", "compact", "notes", "plain", NULL};
    static const char *const reasonings[] = {"implicit", "explicit", NULL};
    uint32_t kind, layout, reasoning;
    uint64_t threshold = DEFAULT_THRESHOLD;
    if (!read_choice("--strategy", options->strategy, strategies, &kind, error) ||
        !read_choice("--layout", options->layout, layouts, &layout, error) ||
        !read_choice("--reasoning", options->reasoning, reasonings, &reasoning, error) ||
        !options_number("--threshold", options->threshold, 1, ANSWER_HIGHEST_GRADE, &threshold,
                        error) ||
        !options_number("--examples", options->examples, 0, MOST_EXAMPLES, &models->examples,
                        error) ||
        !read_classes(models, options->classes, error))
        return false;
    models->wording = templates_load(options->templates, error);
    models->common =
        (examiner){.way = {kind, (unsigned)threshold, options->rebuttal, models->wording, 0},
                   .layout = layout,
                   .explicit_reasoning = reasoning == 1};
    return models->wording != NULL;
}

/* An option that would do nothing is a mistake, and the user should hear of it. */
static bool check_needs(const review_options *options, strategy_kind kind, ferrule_error *error)
{
    const struct {
        bool unmet;
        const char *option, *need;
    } needs[] = {
        {options->triage && !options->models, "--triage", "--model"},
        {options->strategy && !options->models, "--strategy", "--model"},
        {options->reasoning && !options->models, "--reasoning", "--model"},
        {options->endpoint && !options->models && !options->embedder, "--endpoint", "--model"},
        {options->classes && kind != STRATEGY_CWE && kind != STRATEGY_COURT, "--cwe",
         "--strategy cwe or court"},
        {options->judge && kind != STRATEGY_FIX && kind != STRATEGY_COURT, "--judge",
         "--strategy fix or court"},
        {options->threshold && kind != STRATEGY_GRADES, "--threshold", "--strategy grades"},
        {options->rebuttal && kind != STRATEGY_COURT, "--rebuttal", "--strategy court"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++)
        if (needs[i].unmet)
            return error_set(error, FERRULE_INVALID, "%s does nothing alone; add %s",
                             needs[i].option, needs[i].need);
    return true;
}

static bool read_models(panel *models, const review_options *options, ferrule_error *error)
{
    for (char **text = options->models; text && *text; text++) {
        if (models->count == MOST_MODELS)
            return error_set(error, FERRULE_INVALID, "at most %d models can vote; give fewer",
                             MOST_MODELS);
        if (!options_model(options, *text, &models->members[models->count++], error))
            return false;
    }
    return options_model(options, options->judge, &models->judge, error) &&
           options_model(options, options->embedder, &models->embedding_model, error);
}

static bool seat_models(panel *models, const review_options *options, ferrule_error *error)
{
    if (models->count == 0 && !models->embedding_model)
        return true;
    models->common.client = options_connect(options, error);
    models->vectors = (embedder){models->embedding_model, models->common.client};
    bool seated = models->common.client != NULL;
    for (size_t i = 0; seated && i < models->count; i++) {
        examiner *asker = &models->examiners[i];
        *asker = models->common;
        asker->model = models->members[i];
        asker->judge = models->judge ? models->judge : asker->model;
        seated = examiner_measure(asker, error);
    }
    return seated;
}

panel *panel_open(const review_options *options, ferrule_error *error)
{
    g_autoptr(panel) models = g_new0(panel, 1);
    models->classes = g_array_new(FALSE, FALSE, sizeof(unsigned));
    models->examples = DEFAULT_EXAMPLES;
    bool ready = read_method(models, options, error) &&
                 check_needs(options, models->common.way.kind, error) &&
                 read_models(models, options, error) && seat_models(models, options, error);
    return ready ? g_steal_pointer(&models) : NULL;
}

void panel_free(panel *models)
{
    if (!models)
        return;
    llm_client_free(models->common.client);
    llm_model_free(models->embedding_model);
    llm_model_free(models->judge);
    for (size_t i = 0; i < models->count; i++)
        llm_model_free(models->members[i]);
    templates_free(models->wording);
    g_array_unref(models->classes);
    g_free(models);
}

bool panel_is_empty(const panel *models)
{
    return models->count == 0;
}

const strategy *panel_strategy(const panel *models)
{
    return &models->common.way;
}

const embedder *panel_embedder(const panel *models)
{
    return &models->vectors;
}

bool panel_use_index(panel *models, const known_index *index, ferrule_error *error)
{
    if (models->count == 0 || models->examples == 0 || index->samples->len == 0)
        return true;
    models->index = index;
    return known_index_check(index, &models->vectors, error);
}

static void conclude(inquiry *case_file, opinion result)
{
    case_file->handle(case_file->context, &result);
    opinion_clear(&result);
    for (size_t i = 0; i < case_file->models->count; i++)
        opinion_clear(&case_file->views[i]);
    g_clear_pointer(&case_file->examples, g_ptr_array_unref);
    g_array_unref(case_file->lines);
    g_array_unref(case_file->classes);
    g_free(case_file->warning);
    g_free(case_file->text);
    g_free(case_file->label);
    g_free(case_file);
}

static void count_heard(inquiry *case_file)
{
    if (--case_file->unheard == 0)
        conclude(case_file, opinion_vote(case_file->views, case_file->models->count));
}

static void take_view(void *context, opinion *view)
{
    const seat *place = context;
    opinion_add_part(&place->owner->views[place->member], view);
    count_heard(place->owner);
}

/* With no class given, the cwe strategy takes that of the nearest vulnerable example. */
static bool settle_classes(inquiry *case_file)
{
    bool needs_one = case_file->models->common.way.kind == STRATEGY_CWE;
    unsigned cwe = 0;
    for (guint i = 0; needs_one && !cwe && case_file->examples && i < case_file->examples->len; i++)
        cwe = ((const sample *)case_file->examples->pdata[i])->cwe;
    if (case_file->classes->len > 0)
        return true;
    g_array_append_val(case_file->classes, cwe);
    return cwe || !needs_one;
}

static void hear_all(inquiry *case_file)
{
    const panel *models = case_file->models;
    if (!settle_classes(case_file)) {
        conclude(case_file,
                 (opinion){.reason = g_strdup("there is no class to ask about; give --cwe")});
        return;
    }
    const hearing_matter matter = {
        case_file->label,
        {case_file->code, case_file->examples, case_file->warning, case_file->lines},
        case_file->classes};
    case_file->unheard = models->count + 1; /* so that it outlasts this loop */
    for (size_t i = 0; i < models->count; i++) {
        case_file->seats[i] = (seat){case_file, i};
        hearing_hold(&models->examiners[i], &matter, take_view, &case_file->seats[i]);
    }
    count_heard(case_file);
}

static void choose_examples(void *context, GArray *vector, const char *problem)
{
    inquiry *case_file = context;
    const panel *models = case_file->models;
    if (vector && vector->len != ((const GArray *)models->index->vectors->pdata[0])->len)
        problem = "the embedder's vectors are no longer the index's size; make the index anew";
    if (problem) {
        conclude(case_file, (opinion){.reason = g_strdup(problem)});
        return;
    }
    g_auto(code_traits) traits = traits_of(case_file->text, case_file->code->function);
    unsigned cwe =
        case_file->classes->len == 1 ? g_array_index(case_file->classes, unsigned, 0) : 0;
    case_file->examples = demonstrations_choose(
        models->index, &(demonstration_query){vector, &traits, cwe, models->examples});
    hear_all(case_file);
}

/* The slice is grown from the warning's line, and from the steps that lie in the same function. */
static void take_warning(inquiry *case_file, const code_finding *warning)
{
    const GArray *rows = case_file->code->rows;
    case_file->warning =
        g_strdup_printf("line %u, CWE-%u: %s", subject_row(case_file->code, warning->line) + 1,
                        warning->cwe, warning->title);
    g_array_append_val(case_file->lines, warning->line);
    for (guint i = warning->steps->len; i-- > 0;) {
        const code_step *step = &g_array_index(warning->steps, code_step, i);
        if (strcmp(step->path, warning->path) == 0 && step->line >= listing_at(rows, 0)->line &&
            step->line <= listing_at(rows, rows->len - 1)->line)
            g_array_append_val(case_file->lines, step->line);
    }
}

static GArray *classes_for(const panel *models, const panel_question *question)
{
    GArray *classes = g_array_new(FALSE, FALSE, sizeof(unsigned));
    if (question->warning && question->warning->cwe)
        return g_array_append_val(classes, question->warning->cwe);
    if (models->classes->len == 0 && question->suspected_cwe &&
        models->common.way.kind == STRATEGY_CWE)
        return g_array_append_val(classes, question->suspected_cwe);
    return g_array_append_vals(classes, models->classes->data, models->classes->len);
}

void panel_ask(panel *models, const panel_question *question, opinion_handler handle, void *context)
{
    inquiry *case_file = g_new(inquiry, 1);
    *case_file = (inquiry){.models = models,
                           .label = g_strdup(question->label),
                           .classes = classes_for(models, question),
                           .lines = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                           .code = question->code,
                           .handle = handle,
                           .context = context};
    if (question->warning)
        take_warning(case_file, question->warning);
    if (models->index) {
        case_file->text = listing_text(question->code->rows);
        embedder_embed(&models->vectors, case_file->text, choose_examples, case_file);
    } else {
        hear_all(case_file);
    }
    llm_client_make_room(models->common.client);
}

bool panel_finish(panel *models, llm_usage *usage, ferrule_error *error)
{
    *usage = (llm_usage){0};
    if (!models->common.client)
        return true;
    bool done = llm_client_wait(models->common.client, error);
    *usage = llm_client_usage(models->common.client);
    fprintf(stderr,
            "requests sent: %zu; answered from the cache: %zu; tokens: %" G_GUINT64_FORMAT "\n",
            usage->sent, usage->cached, usage->tokens);
    return done;
}
