#include "services/malxd/features/dataset.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <zlib.h>

#include "common/io/cell.h"
#include "common/sdk/member/file.h"
#include "services/malxd/features/ember.h"

enum { LONGEST_LINE = 64 << 20, CHUNK = 1 << 16 };

struct dataset {
    char *path;
    schema *columns;
    const schema *wanted;
    size_t *positions;

    table *cells;
    size_t *cell_of; /* for each of `columns` */
    int label_cell;

    gzFile lines;
    GString *line;
    size_t line_number;
    json_t *waiting; /* the first object, which was read to learn the version */
};

void dataset_close(dataset *input)
{
    if (!input)
        return;
    if (input->lines)
        gzclose(input->lines);
    g_clear_pointer(&input->cells, table_close);
    g_string_free(input->line, TRUE);
    json_decref(input->waiting);
    schema_free(input->columns);
    g_free(input->cell_of);
    g_free(input->positions);
    g_free(input->path);
    g_free(input);
}

static table_step read_line(dataset *input, ferrule_error *error)
{
    char chunk[CHUNK];
    GString *line = g_string_truncate(input->line, 0);
    input->line_number++;
    while (line->len <= LONGEST_LINE && gzgets(input->lines, chunk, sizeof chunk))
        if (g_string_append(line, chunk)->len && line->str[line->len - 1] == '\n')
            return TABLE_ROW;
    int status;
    const char *reason = gzerror(input->lines, &status);
    if (status == Z_OK && line->len <= LONGEST_LINE)
        return line->len ? TABLE_ROW : TABLE_END;
    error_format(error, FERRULE_INVALID, "%s, line %zu: %s; check that the file is whole",
                 input->path, input->line_number, status ? reason : "it is over 64 MiB long");
    return TABLE_FAILED;
}

/* The next line that is not blank, without a byte order mark or leading spaces. */
static table_step read_text(dataset *input, const char **text, ferrule_error *error)
{
    table_step step;
    while ((step = read_line(input, error)) == TABLE_ROW) {
        *text = (const char *)bytes_unmarked(bytes_of_text(input->line->str)).data;
        *text += strspn(*text, " \t\r\n");
        if (**text)
            break;
    }
    return step;
}

static json_t *parse_object(const dataset *input, const char *text, ferrule_error *error)
{
    json_error_t fault;
    json_t *object = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault);
    if (!object)
        error_format(error, FERRULE_INVALID,
                     "%s, line %zu: %s; EMBER's JSON has one whole object on each line",
                     input->path, input->line_number, fault.text);
    return object;
}

static bool find_label(dataset *input, const char *name, ferrule_error *error)
{
    static const char *const usual[] = {"label", "class", "malware"};
    input->label_cell = name ? table_find(input->cells, name) : -1;
    for (size_t index = 0; !name && input->label_cell < 0 && index < G_N_ELEMENTS(usual); index++)
        input->label_cell = table_find(input->cells, usual[index]);
    return !name || input->label_cell >= 0 ||
           error_set(error, FERRULE_INVALID, "%s has no column \"%s\"; check --label", input->path,
                     name);
}

/* A column that names the file, such as a hash, says nothing about it. */
static bool is_identifier(const char *name)
{
    static const char *const identifiers[] = {"path", "name", "file",   "filename", "id",
                                              "md5",  "sha1", "sha256", "hash",     NULL};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_strv_contains(identifiers, lower);
}

static bool open_table(dataset *input, const char *label_column, ferrule_error *error)
{
    input->cells = table_open(input->path, error);
    if (!input->cells || !find_label(input, label_column, error))
        return false;
    size_t width = table_width(input->cells), count = 0;
    g_autofree const char **names = g_new0(const char *, width + 1);
    input->cell_of = g_new(size_t, width);
    for (size_t cell = 0; cell < width; cell++) {
        if ((int)cell != input->label_cell && !is_identifier(table_name(input->cells, cell))) {
            names[count] = table_name(input->cells, cell);
            input->cell_of[count++] = cell;
        }
    }
    input->columns = schema_new_named(names);
    return count > 0 || error_set(error, FERRULE_INVALID,
                                  "%s has no columns of features; check the file", input->path);
}

dataset *dataset_open(const char *path, const char *label_column, ferrule_error *error)
{
    g_autoptr(dataset) input = g_new(dataset, 1);
    *input = (dataset){.path = g_strdup(path), .line = g_string_new(NULL)};
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        error_format(error, FERRULE_INVALID, "%s is not a file; check the path", path);
        return NULL;
    }
    if (!(input->lines = gzopen(path, "rbe"))) {
        (void)file_fail(error, "read", path);
        return NULL;
    }
    const char *text = "";
    if (read_text(input, &text, error) == TABLE_FAILED)
        return NULL;
    if (*text != '{')
        return open_table(input, label_column, error) ? g_steal_pointer(&input) : NULL;
    if (!(input->waiting = parse_object(input, text, error)))
        return NULL;
    bool third = json_object_get(json_object_get(input->waiting, "general"), "is_pe");
    input->columns = schema_new_ember(third ? SCHEMA_EMBER3 : SCHEMA_EMBER2);
    return g_steal_pointer(&input);
}

const schema *dataset_schema(const dataset *input)
{
    return input->columns;
}

bool dataset_choose(dataset *input, const schema *wanted, ferrule_error *error)
{
    g_free(input->positions);
    input->wanted = wanted;
    input->positions = schema_locate(wanted, input->columns, input->path, error);
    return input->positions;
}

static bool read_label(const dataset *input, int *label, ferrule_error *error)
{
    static const char *const clean[] = {"benign", "clean", "goodware", "legitimate", NULL};
    static const char *const malware[] = {"malware", "malicious", NULL};
    const char *text =
        input->label_cell < 0 ? "" : table_text(input->cells, (size_t)input->label_cell);
    g_autofree char *word = g_ascii_strdown(text, -1);
    double number = LABEL_NONE;
    if (g_strv_contains(clean, word) || g_strv_contains(malware, word))
        number = g_strv_contains(malware, word);
    else if (*text && !cell_switch(text, &number) && !cell_number(text, '.', &number) &&
             !cell_number(text, ',', &number))
        number = NAN;
    if (number != LABEL_NONE && number != LABEL_CLEAN && number != LABEL_MALWARE)
        return error_set(error, FERRULE_INVALID,
                         "%s, line %zu: the label is \"%s\"; write 0 for clean, 1 for malware, or "
                         "-1 for unknown",
                         input->path, table_line(input->cells), text);
    *label = (int)number;
    return true;
}

static table_step next_in_table(dataset *input, float *row, int *label, ferrule_error *error)
{
    table_step step = table_next(input->cells, error);
    if (step != TABLE_ROW)
        return step;
    for (size_t index = 0; index < input->wanted->count; index++) {
        double value;
        if (!table_number(input->cells, input->cell_of[input->positions[index]], &value, error))
            return TABLE_FAILED;
        row[index] = (float)CLAMP(value, -FLT_MAX, FLT_MAX);
    }
    return read_label(input, label, error) ? TABLE_ROW : TABLE_FAILED;
}

static table_step next_in_lines(dataset *input, float *row, int *label, ferrule_error *error)
{
    g_autoptr(json_t) raw = g_steal_pointer(&input->waiting);
    const char *text;
    table_step step = raw ? TABLE_ROW : read_text(input, &text, error);
    if (step != TABLE_ROW)
        return step;
    if (!raw && !(raw = parse_object(input, text, error)))
        return TABLE_FAILED;
    bool third = input->columns->family == SCHEMA_EMBER3;
    float vector[EMBER_WIDTH];
    const char *missing = (third ? ember_from_json : ember2_from_json)(raw, vector);
    if (!missing && !third && json_object_get(raw, "authenticode"))
        missing = "general";
    if (missing) {
        error_format(error, FERRULE_INVALID,
                     "%s, line %zu: there is no \"%s\" as EMBER v%d has it; keep to one version",
                     input->path, input->line_number, missing, third ? 3 : 2);
        return TABLE_FAILED;
    }
    schema_gather(vector, input->positions, input->wanted->count, row);
    const json_t *given = json_object_get(raw, "label");
    double number = json_is_number(given) ? json_number_value(given) : LABEL_NONE;
    if (json_is_string(given) || json_is_boolean(given)) {
        error_format(
            error, FERRULE_INVALID,
            "%s, line %zu: the label is not a number; write 0 for clean, 1 for malware, or "
            "-1 for unknown",
            input->path, input->line_number);
        return TABLE_FAILED;
    }
    *label = number == LABEL_CLEAN || number == LABEL_MALWARE ? (int)number : LABEL_NONE;
    return TABLE_ROW;
}

table_step dataset_next(dataset *input, float *row, int *label, ferrule_error *error)
{
    return (input->cells ? next_in_table : next_in_lines)(input, row, label, error);
}

bool dataset_each(const char *const *paths, const char *label_column, const schema *wanted,
                  dataset_taker take, void *context, ferrule_error *error)
{
    g_autofree float *row = g_new(float, wanted->count);
    for (; *paths; paths++) {
        g_autoptr(dataset) input = dataset_open(*paths, label_column, error);
        if (!input || !dataset_choose(input, wanted, error))
            return false;
        if (input->cells && input->label_cell < 0)
            return error_set(
                error, FERRULE_INVALID,
                "%s has no column \"label\" or \"class\"; name its labels with --label", *paths);
        table_step step;
        int label;
        while ((step = dataset_next(input, row, &label, error)) == TABLE_ROW)
            if (label != LABEL_NONE && !take(context, row, label == LABEL_MALWARE, error))
                return false;
        if (step == TABLE_FAILED)
            return false;
    }
    return true;
}
