#include "services/vulnd/llm/backend/model.h"

#include "common/runtime/command.h"
#include "services/vulnd/llm/backend/protocol.h"

enum { LEAST_TOKENS = 16, MOST_TOKENS = 10 * 1000 * 1000, SHORTEST_SECRET = 8 };

typedef struct {
    const char *name;
    const llm_protocol *protocol;
    const char *url, *key_variable;
    unsigned context_tokens, reply_tokens;
} backend;

/* "openai" stands for any compatible server, so it has neither an address nor a key of its own. */
static const backend backends[] = {
    {"ollama", &llm_ollama, "http://127.0.0.1:11434", NULL, 8192, 1024},
    {"openai", &llm_openai, NULL, NULL, 8192, 1024},
    {"openrouter", &llm_openrouter, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", 32768,
     8192},
    {"gemini", &llm_gemini, "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY",
     32768, 8192},
};

enum { URL, CONTEXT, REPLY, FORMAT, THINKS, KEY_ENV, KEY_FILE, CA_FILE, CLEARTEXT, SETTING_COUNT };
static const char *const setting_names[SETTING_COUNT] = {
    "url=",     "context=",  "reply=",  "format=",   "thinks=",
    "key-env=", "key-file=", "cafile=", "cleartext="};

static bool read_name(llm_model *model, const char *text, const backend **kind,
                      ferrule_error *error)
{
    size_t length = strcspn(text, ":");
    for (size_t i = 0; i < G_N_ELEMENTS(backends) && text[length] && text[length + 1]; i++) {
        if (strlen(backends[i].name) != length || strncmp(text, backends[i].name, length) != 0)
            continue;
        *kind = &backends[i];
        model->protocol = backends[i].protocol;
        model->label = g_utf8_make_valid(text, -1);
        model->name = g_strdup(model->label + length + 1);
        return true;
    }
    return error_set(error, FERRULE_INVALID,
                     "\"%s\" names no model; write ollama:, openai:, openrouter: or gemini: and "
                     "the model's name, as in ollama:qwen2.5-coder:7b",
                     text);
}

/* A wrong setting is not quoted, since it may be a key. */
static bool read_settings(const llm_model *model, char **words, const char **settings,
                          ferrule_error *error)
{
    for (size_t word = 0; words[word]; word++) {
        size_t which = 0;
        g_strstrip(words[word]);
        while (which < SETTING_COUNT && !g_str_has_prefix(words[word], setting_names[which]))
            which++;
        if (which == SETTING_COUNT)
            return error_set(error, FERRULE_INVALID,
                             "%s: setting %zu is none of url=, context=, reply=, format=, "
                             "thinks=, key-env=, key-file=, cafile= and cleartext=",
                             model->label, word + 1);
        settings[which] = words[word] + strlen(setting_names[which]);
    }
    return true;
}

static bool read_tokens(const llm_model *model, const char **settings, size_t which, unsigned most,
                        unsigned *tokens, ferrule_error *error)
{
    guint64 number = MIN(*tokens, most);
    if (settings[which] &&
        !g_ascii_string_to_unsigned(settings[which], 10, LEAST_TOKENS, most, &number, NULL))
        return error_set(error, FERRULE_INVALID, "%s: %s takes a number of tokens from %d to %u",
                         model->label, setting_names[which], LEAST_TOKENS, most);
    *tokens = (unsigned)number;
    return true;
}

static bool read_limits(llm_model *model, const backend *kind, const char **settings,
                        ferrule_error *error)
{
    model->context_tokens = kind->context_tokens;
    if (!read_tokens(model, settings, CONTEXT, MOST_TOKENS, &model->context_tokens, error))
        return false;
    model->reply_tokens = MIN(kind->reply_tokens, model->context_tokens / 4);
    return read_tokens(model, settings, REPLY, model->context_tokens - 1, &model->reply_tokens,
                       error);
}

static bool read_format(llm_model *model, const char *text, ferrule_error *error)
{
    static const char *const names[] = {"schema", "json", "text"};
    for (model->format = 0; model->format < G_N_ELEMENTS(names); model->format++)
        if (!text || strcmp(text, names[model->format]) == 0)
            return true;
    return error_set(error, FERRULE_INVALID, "%s: format= takes schema, json or text",
                     model->label);
}

static bool read_flag(const llm_model *model, const char **settings, size_t which, bool *flag,
                      ferrule_error *error)
{
    *flag = g_strcmp0(settings[which], "yes") == 0;
    return *flag || !settings[which] || g_str_equal(settings[which], "no") ||
           error_set(error, FERRULE_INVALID, "%s: %s takes yes or no", model->label,
                     setting_names[which]);
}

static bool read_key(llm_model *model, const backend *kind, const char **settings,
                     ferrule_error *error)
{
    const char *variable = settings[KEY_ENV] ? settings[KEY_ENV] : kind->key_variable;
    if (!variable && !settings[KEY_FILE])
        return true;
    if (!command_read_secret(settings[KEY_FILE], variable, &model->key, error))
        return false;
    if (!model->key || !*g_strstrip(model->key))
        return error_set(error, FERRULE_INVALID, "%s has no key; put one in %s", model->label,
                         settings[KEY_FILE]  ? settings[KEY_FILE]
                         : settings[KEY_ENV] ? "the variable that key-env= names"
                                             : variable);
    for (const char *at = model->key; *at; at++)
        if (!g_ascii_isgraph(*at))
            return error_set(
                error, FERRULE_INVALID,
                "%s: the key holds a space or a character outside ASCII; copy it again",
                model->label);
    return true;
}

static bool read_url(llm_model *model, const char *url, bool allow_cleartext, ferrule_error *error)
{
    g_autoptr(GUri) parts = url ? g_uri_parse(url, G_URI_FLAGS_NONE, NULL) : NULL;
    const char *scheme = parts ? g_uri_get_scheme(parts) : "";
    const char *host = parts ? g_uri_get_host(parts) : NULL;
    if (!host || !*host || !g_str_is_ascii(url) ||
        !g_strv_contains((const char *[]){"http", "https", NULL}, scheme))
        return error_set(error, FERRULE_INVALID,
                         "%s needs its server's URL, as in --endpoint http://127.0.0.1:8080/v1",
                         model->label);
    if (g_uri_get_userinfo(parts) || g_uri_get_query(parts) || g_uri_get_fragment(parts))
        return error_set(
            error, FERRULE_INVALID,
            "%s: its URL may hold no password or query; give a key with key-env=", model->label);
    bool local = g_strv_contains((const char *[]){"localhost", "127.0.0.1", "::1", NULL}, host);
    if (model->key && !local && !allow_cleartext && strcmp(scheme, "http") == 0)
        return error_set(error, FERRULE_INVALID,
                         "%s: its key would cross the network unencrypted; use https://, or add "
                         "cleartext=yes",
                         model->label);
    model->url = g_strndup(url, strlen(url) - (size_t)g_str_has_suffix(url, "/"));
    return true;
}

llm_model *llm_model_parse(const char *text, const char *endpoint, ferrule_error *error)
{
    g_autoptr(llm_model) model = g_new0(llm_model, 1);
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    const char *settings[SETTING_COUNT] = {[URL] = endpoint};
    const backend *kind = NULL;
    bool cleartext;
    if (!read_name(model, words[0] ? words[0] : "", &kind, error) ||
        !read_settings(model, words + 1, settings, error) ||
        !read_limits(model, kind, settings, error) ||
        !read_format(model, settings[FORMAT], error) || !read_key(model, kind, settings, error) ||
        !read_flag(model, settings, THINKS, &model->thinks, error) ||
        !read_flag(model, settings, CLEARTEXT, &cleartext, error) ||
        !read_url(model, settings[URL] ? settings[URL] : kind->url, cleartext, error))
        return NULL;
    model->has_endpoint = endpoint && settings[URL] == endpoint;
    model->ca_file = g_strdup(settings[CA_FILE]);
    return g_steal_pointer(&model);
}

void llm_model_free(llm_model *model)
{
    if (!model)
        return;
    g_free(model->ca_file);
    g_free(model->key);
    g_free(model->url);
    g_free(model->name);
    g_free(model->label);
    g_free(model);
}

/* Placeholders such as "x" or "EMPTY" are no secret, and replacing them would garble replies. */
void llm_model_redact(const llm_model *model, json_t *value)
{
    if (!model->key || strlen(model->key) < SHORTEST_SECRET)
        return;
    if (json_is_string(value) && strstr(json_string_value(value), model->key)) {
        g_autoptr(GString) text = g_string_new(json_string_value(value));
        g_string_replace(text, model->key, "[key]", 0);
        json_string_set(value, text->str);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        llm_model_redact(model, json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        llm_model_redact(model, json_object_iter_value(at));
}

/* A token for every five small letters or three capitals of a word, and for every digit, mark and
 * line. A space joins the word after it. */
size_t llm_count_tokens(const char *text)
{
    size_t tokens = 0, run = 0;
    for (; *text; text++) {
        if (g_ascii_isalpha(*text)) {
            tokens += run % (g_ascii_isupper(*text) ? 3 : 5) == 0;
            run++;
        } else {
            tokens += *text != ' ' || g_ascii_isdigit(text[1]);
            run = 0;
        }
    }
    return tokens;
}
