#include "common/runtime/command.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/sdk/member/file.h"

static void list_commands(FILE *out, const char *prefix, const command *commands)
{
    fprintf(out, "Usage: %s COMMAND [OPTION...]\n\n", prefix);
    for (const command *entry = commands; entry->name; entry++)
        fprintf(out, "  %-9s  %s\n", entry->name, entry->summary);
    fprintf(out, "\nExample:\n  %s %s --help\n", prefix, commands->name);
}

/* Where the subcommand's name stands: --dir and --json may come before it. */
static int find_name(int argc, char **argv)
{
    int index = 1;
    while (index < argc) {
        if (strcmp(argv[index], "--dir") == 0)
            index += 2;
        else if (strcmp(argv[index], "--json") == 0 || g_str_has_prefix(argv[index], "--dir="))
            index++;
        else
            break;
    }
    return index;
}

int command_dispatch(const char *prefix, const command *commands, int argc, char **argv)
{
    int index = find_name(argc, argv);
    if (index >= argc) {
        list_commands(stderr, prefix, commands);
        return EXIT_USAGE;
    }
    char *name = argv[index];
    if (strcmp(name, "help") == 0 && index + 1 < argc) { /* help A B is A B --help */
        memmove(argv + index, argv + index + 1, (size_t)(argc - index - 1) * sizeof *argv);
        argv[argc - 1] = "--help";
        return command_dispatch(prefix, commands, argc, argv);
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, name)) {
        list_commands(stdout, prefix, commands);
        return EXIT_FINE;
    }
    for (const command *entry = commands; entry->name; entry++) {
        if (strcmp(entry->name, name) != 0)
            continue;
        memmove(argv + 2, argv + 1, (size_t)(index - 1) * sizeof *argv);
        argv[1] = name;
        return entry->run(argc - 1, argv + 1);
    }
    ferrule_error error;
    error_format(&error, FERRULE_INVALID, "there is no command \"%s\"; run: %s --help", name,
                 prefix);
    return command_fail(&error);
}

bool command_names_one(int argc, char **argv)
{
    int index = find_name(argc, argv);
    return index < argc && argv[index][0] != '-';
}

char *command_sibling(const char *program)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "");
    return g_build_filename(folder, program, NULL);
}

int command_exec(const char *program, char **argv)
{
    g_autofree char *path = argv[0] = command_sibling(program);
    execv(path, argv);
    ferrule_error error;
    error_format(&error, FERRULE_SYSTEM, "cannot run %s: %s", path, g_strerror(errno));
    return command_fail(&error);
}

static bool operands_fit(const char *pattern, char **operands)
{
    g_auto(GStrv) words = g_strsplit(pattern ? pattern : "", " ", -1);
    guint given = operands ? g_strv_length(operands) : 0, required = 0;
    for (char **word = words; *word; word++)
        required += **word != '[';
    return given >= required &&
           (given <= g_strv_length(words) || (pattern && strstr(pattern, "...")));
}

static char *choose_directory(const char *given)
{
    const char *chosen = given ? given : g_getenv("FERRULE_DIR");
    return chosen && *chosen ? g_canonicalize_filename(chosen, NULL)
                             : g_build_filename(g_get_user_data_dir(), "ferrule", NULL);
}

bool command_parse(const command_syntax *syntax, int argc, char **argv, command_line *line,
                   ferrule_error *error)
{
    g_autofree char *directory = NULL;
    const GOptionEntry common[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &line->json, "Print results as JSON, one object a line",
         NULL},
        {"dir", 0, 0, G_OPTION_ARG_FILENAME, &directory,
         "The deployment's folder (default: $FERRULE_DIR, or ~/.local/share/ferrule)", "FOLDER"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &line->operands, NULL,
         syntax->operands},
        G_OPTION_ENTRY_NULL,
    };
    *line = (command_line){0};
    setlocale(LC_CTYPE, "C.UTF-8"); /* arguments are UTF-8 whatever the user's locale */
    g_set_prgname(syntax->name);

    g_autofree char *example = g_strdup_printf("Example:\n  %s\n", syntax->example);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, syntax->summary);
    g_option_context_set_description(context, example);
    if (syntax->options)
        g_option_context_add_main_entries(context, syntax->options, NULL);
    g_option_context_add_main_entries(context, common, NULL);

    g_autoptr(GError) failure = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &failure))
        return error_set(error, FERRULE_INVALID, "%s; run: %s --help", failure->message,
                         syntax->name);
    if (!operands_fit(syntax->operands, line->operands))
        return error_set(error, FERRULE_INVALID, "%s takes %s; for example: %s", syntax->name,
                         syntax->operands ? syntax->operands : "only options", syntax->example);
    line->directory = choose_directory(directory);
    return true;
}

void command_line_clear(command_line *line)
{
    g_clear_pointer(&line->directory, g_free);
    g_clear_pointer(&line->operands, g_strfreev);
}

static void free_options(const GOptionEntry *options)
{
    for (const GOptionEntry *option = options; option && option->long_name; option++) {
        if (option->arg == G_OPTION_ARG_STRING || option->arg == G_OPTION_ARG_FILENAME)
            g_clear_pointer((char **)option->arg_data, g_free);
        if (option->arg == G_OPTION_ARG_STRING_ARRAY || option->arg == G_OPTION_ARG_FILENAME_ARRAY)
            g_clear_pointer((char ***)option->arg_data, g_strfreev);
    }
}

int command_run(const command_syntax *syntax, int argc, char **argv, command_action act,
                void *context)
{
    g_auto(command_line) line = {0};
    ferrule_error error;
    bool done =
        command_parse(syntax, argc, argv, &line, &error) && crypto_ensure(&error) &&
        act(&line, context, &error) &&
        ((fflush(stdout) == 0 && !ferror(stdout)) || file_fail(&error, "write", "the output"));
    free_options(syntax->options);
    if (!done)
        return command_fail(&error);
    return line.findings ? EXIT_FINDINGS : EXIT_FINE;
}

bool command_read_secret(const char *path, const char *variable, char **secret,
                         ferrule_error *error)
{
    *secret = path ? NULL : g_strdup(g_getenv(variable));
    g_autoptr(secret_bytes) content = path ? file_read(path, 4096, error) : NULL;
    if (!content)
        return !path;
    bytes text = bytes_unmarked(bytes_of_array(content));
    if (memchr(text.data, '\0', text.size))
        return error_set(error, FERRULE_INVALID, "%s is UTF-16, or not text; save it as UTF-8",
                         path);
    if (!text.size || strchr("\r\n", *text.data))
        return error_set(error, FERRULE_INVALID,
                         "the first line of %s is empty; put the secret there", path);
    *secret = g_strndup((const char *)text.data, text.size);
    (*secret)[strcspn(*secret, "\r\n")] = '\0';
    return true;
}

int command_fail(const ferrule_error *error)
{
    g_autofree char *message = command_printable(error->message);
    fprintf(stderr, "ferrule: %s\n", message);
    return error->status == FERRULE_UNREACHABLE ? EXIT_UNREACHABLE : EXIT_USAGE;
}

void command_print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(value);
}

G_GNUC_PRINTF(1, 0) static void say(const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments),
                    *printable = command_printable(text);
    puts(printable);
}

void command_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void command_report(const command_line *line, json_t *value, const char *format, ...)
{
    if (line->json) {
        command_print_json(value);
        return;
    }
    json_decref(value);
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

char *command_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *printable = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_isprint(character) &&
            g_unichar_break_type(character) != G_UNICODE_BREAK_MANDATORY)
            g_string_append_unichar(printable, character);
        else
            g_string_append_printf(printable, "\\u%04x", character);
    }
    return g_string_free(printable, FALSE);
}
