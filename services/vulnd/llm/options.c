#include "services/vulnd/llm/options.h"

#include "common/runtime/times.h"

enum { DEFAULT_TIMEOUT_SECONDS = 300, DEFAULT_RETRIES = 3, DEFAULT_CONCURRENCY = 4 };

#define ENTRY(name, type, field, help, operand)                                                    \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_##type, &options->field, help, operand                            \
    }

void review_options_init(review_options *options)
{
    const GOptionEntry entries[] = {
        ENTRY("model", STRING_ARRAY, models,
              "Ask this language model, as in ollama:qwen2.5-coder:7b; several vote",
              "BACKEND:NAME"),
        ENTRY("judge", STRING, judge,
              "The model that rechecks a fix or judges the court (default: the same)",
              "BACKEND:NAME"),
        ENTRY("strategy", STRING, strategy, "basic (the default), cwe, fix, grades or court",
              "NAME"),
        ENTRY("reasoning", STRING, reasoning,
              "implicit (the default), or explicit for steps before the verdict", "MODE"),
        ENTRY("triage", NONE, triage,
              "Send only the slices behind the static engine's uncertain findings", NULL),
        ENTRY("cwe", STRING_ARRAY, classes, "The classes to ask about, as in 787,416", "LIST"),
        ENTRY("threshold", STRING, threshold,
              "The lowest grade, from 1 to 3, that is vulnerable (default: 2)", "GRADE"),
        ENTRY("rebuttal", NONE, rebuttal, "In the court, let each side answer the other", NULL),
        ENTRY("layout", STRING, layout,
              "What a prompt shows beside the code: auto, full, compact, notes or plain", "NAME"),
        ENTRY("examples", STRING, examples, "How many known functions a prompt shows (default: 2)",
              "COUNT"),
        ENTRY("index", FILENAME, index,
              "Known functions, from ferrule code index: for unpatched copies and examples",
              "FILE"),
        ENTRY("templates", FILENAME, templates, "Prompts of your own, from ferrule code templates",
              "FOLDER"),
        [OPTIONS_CONNECTION] =
            ENTRY("embedder", STRING, embedder,
                  "The model that embeds functions (default: a built-in one)", "BACKEND:NAME"),
        ENTRY("endpoint", STRING, endpoint, "The server of each model that has no url= of its own",
              "URL"),
        ENTRY("timeout", STRING, timeout, "For one reply (default: 5m)", "DURATION"),
        ENTRY("retries", STRING, retries, "Of a request that may fare better later (default: 3)",
              "COUNT"),
        ENTRY("concurrency", STRING, concurrency, "Requests at a time (default: 4)", "COUNT"),
        ENTRY("token-budget", STRING, token_budget, "Spend no more tokens than this", "COUNT"),
        ENTRY("cache", FILENAME, cache,
              "Where replies are kept (default: ~/.cache/ferrule/replies)", "FOLDER"),
        ENTRY("no-cache", NONE, no_cache, "Neither read nor keep replies", NULL),
        ENTRY("log", FILENAME, log, "Append each prompt and reply to this file, as JSON lines",
              "FILE"),
        G_OPTION_ENTRY_NULL,
    };
    G_STATIC_ASSERT(sizeof entries == sizeof options->entries);
    *options = (review_options){0};
    memcpy(options->entries, entries, sizeof entries);
}

void review_options_clear(review_options *options)
{
    for (const GOptionEntry *entry = options->entries; entry->long_name; entry++) {
        if (entry->arg == G_OPTION_ARG_STRING_ARRAY)
            g_clear_pointer((char ***)entry->arg_data, g_strfreev);
        else if (entry->arg != G_OPTION_ARG_NONE)
            g_clear_pointer((char **)entry->arg_data, g_free);
    }
}

GOptionEntry *options_join(const GOptionEntry *first, const GOptionEntry *second)
{
    GArray *entries = g_array_new(TRUE, FALSE, sizeof(GOptionEntry));
    for (; first->long_name; first++)
        g_array_append_vals(entries, first, 1);
    for (; second->long_name; second++)
        g_array_append_vals(entries, second, 1);
    return (void *)g_array_free(entries, FALSE);
}

bool options_number(const char *option, const char *text, uint64_t least, uint64_t most,
                    uint64_t *number, ferrule_error *error)
{
    guint64 value = *number;
    if (text && !g_ascii_string_to_unsigned(text, 10, least, most, &value, NULL))
        return error_set(error, FERRULE_INVALID,
                         "%s is \"%s\"; give a whole number from %" G_GUINT64_FORMAT
                         " to %" G_GUINT64_FORMAT,
                         option, text, least, most);
    *number = value;
    return true;
}

llm_client *options_connect(const review_options *options, ferrule_error *error)
{
    uint32_t seconds = DEFAULT_TIMEOUT_SECONDS;
    uint64_t retries = DEFAULT_RETRIES, concurrency = DEFAULT_CONCURRENCY, budget = 0;
    if ((options->timeout && !times_parse_length("--timeout", options->timeout, &seconds, error)) ||
        !options_number("--retries", options->retries, 0, 20, &retries, error) ||
        !options_number("--concurrency", options->concurrency, 1, 256, &concurrency, error) ||
        !options_number("--token-budget", options->token_budget, 1, UINT64_C(1000000000000),
                        &budget, error))
        return NULL;
    g_autofree char *usual = g_build_filename(g_get_user_cache_dir(), "ferrule", "replies", NULL);
    const char *cache = options->cache ? options->cache : usual;
    return llm_client_new(&(llm_client_options){.concurrency = (unsigned)concurrency,
                                                .retries = (unsigned)retries,
                                                .timeout_ms = 1000L * seconds,
                                                .token_budget = budget,
                                                .cache_folder = options->no_cache ? NULL : cache,
                                                .log_path = options->log},
                          error);
}

static bool is_of_other_back_end(const char *text, const char *label)
{
    return text && strncmp(text, label, strcspn(label, ":") + 1) != 0;
}

/* --endpoint may have been meant for those alone, and must not be sent this one's key. */
static bool check_endpoint(const review_options *options, const llm_model *model,
                           ferrule_error *error)
{
    bool is_mixed = is_of_other_back_end(options->judge, model->label) ||
                    is_of_other_back_end(options->embedder, model->label);
    for (char **text = options->models; text && *text; text++)
        is_mixed |= is_of_other_back_end(*text, model->label);
    return !(is_mixed && model->key && model->has_endpoint) ||
           error_set(error, FERRULE_INVALID,
                     "%s has a key, and would share --endpoint with another back end; give each "
                     "model its own url=",
                     model->label);
}

bool options_model(const review_options *options, const char *text, llm_model **model,
                   ferrule_error *error)
{
    if (text)
        *model = llm_model_parse(text, options->endpoint, error);
    return !text || (*model && check_endpoint(options, *model, error));
}
