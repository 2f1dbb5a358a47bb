#include "common/io/records.h"

#include <csv.h>
#include <errno.h>
#include <string.h>

#include "common/io/cell.h"

enum { CHUNK_BYTES = 1 << 16, SURVEY_LINES = 100 };

struct records {
    FILE *stream;
    const char *name;
    struct csv_parser parser;
    char chunk[CHUNK_BYTES + 1];
    size_t chunk_size, chunk_used;
    char last_byte;
    size_t line, first_line, bytes; /* the last two of the record being read */
    GString *text;                  /* its cells, each ending in a NUL */
    size_t count, filled_count;
    bool complete;
};

static bool refill(records *source)
{
    source->chunk_size = fread(source->chunk, 1, CHUNK_BYTES, source->stream);
    source->chunk[source->chunk_size] = '\0';
    source->chunk_used = 0;
    return source->chunk_size > 0;
}

/* The text without what stands in quotes, which may be separators and line ends. As in libcsv, a
 * quote inside a cell, as in 6" pipe, opens nothing. */
static char *without_quoted(const char *text)
{
    GString *bare = g_string_new(NULL);
    bool quoted = false;
    for (char previous = '\n'; *text; previous = *text++) {
        if (*text == '"' && (quoted || strchr("\r\n\t;|, \"", previous)))
            quoted = !quoted;
        if (!quoted)
            g_string_append_c(bare, *text);
    }
    return g_string_free(bare, FALSE);
}

static size_t count_marks(const char *line, char separator)
{
    size_t count = 0;
    for (; *line; line++)
        count += *line == separator;
    return count;
}

/* Whether the candidate only joins items inside cells, as in "pump-1,line1;line2": commas divide
 * the lines evenly, and the header has none of it. */
static bool joins_items(char **lines, char candidate)
{
    size_t usual = 0;
    for (; *lines; lines++) {
        size_t commas = count_marks(*lines, ',');
        bool has_candidate = count_marks(*lines, candidate) > 0;
        if (has_candidate && (usual == 0 || commas != usual))
            return false;
        if (!has_candidate && commas > 0)
            usual = commas;
    }
    return true;
}

/* Spaces also stand inside names and times, so they separate only a line that ends in a number. */
static bool is_separated_by(const char *line, char separator)
{
    double value;
    return count_marks(line, separator) > 0 &&
           (separator != ' ' || cell_number(strrchr(line, ' ') + 1, '.', &value));
}

/* The first candidate that most lines hold. Commas come late because they are also decimal marks,
 * and a lone name above such numbers is a table of one column. */
static char find_separator(const char *head)
{
    g_autofree char *unquoted = without_quoted(head);
    g_auto(GStrv) lines = g_strsplit_set(unquoted, "\r\n", 2 * SURVEY_LINES);
    for (const char *candidate = "\t;|, "; *candidate; candidate++) {
        size_t filled = 0, separated = 0, worded = 0, separated_words = 0;
        for (char **line = lines; *line; line++) {
            if (!**line)
                continue;
            double value;
            g_autofree char *bare =
                *candidate == '\t' ? g_strdup(*line) : g_strstrip(g_strdup(*line));
            bool is_words = !cell_number(bare, ',', &value);
            bool is_separated = is_separated_by(bare, *candidate);
            filled++;
            separated += is_separated;
            worded += is_words;
            separated_words += is_words && is_separated;
        }
        if (2 * separated > filled && (separated_words > 0 || worded == 0) &&
            (strchr(", ", *candidate) || !joins_items(lines, *candidate)))
            return *candidate;
    }
    return '\t';
}

/* Of a byte-order mark. Files that were joined end to end have one at each join. */
static size_t mark_size(const char *line)
{
    return strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

records *records_new(FILE *stream, const char *name)
{
    records *source = g_new0(records, 1);
    source->stream = stream;
    source->name = name;
    source->line = 1;
    source->text = g_string_new(NULL);
    refill(source);
    csv_init(&source->parser, CSV_REPALL_NL);
    csv_set_delim(&source->parser,
                  (unsigned char)find_separator(source->chunk + mark_size(source->chunk)));
    return source;
}

void records_free(records *source)
{
    if (!source)
        return;
    if (source->stream != stdin)
        fclose(source->stream);
    csv_free(&source->parser);
    g_string_free(source->text, TRUE);
    g_free(source);
}

static void on_cell(void *text, size_t size, void *context)
{
    records *source = context;
    if (size == 0 && csv_get_delim(&source->parser) == ' ')
        return;
    g_string_append_len(source->text, size ? text : "", (gssize)size);
    g_string_append_c(source->text, '\0');
    source->count++;
    if (size > 0)
        source->filled_count = source->count;
}

static void start_record(records *source)
{
    g_string_truncate(source->text, 0);
    source->count = source->filled_count = source->bytes = 0;
    source->complete = false;
}

static void on_record_end(int terminator G_GNUC_UNUSED, void *context)
{
    records *source = context;
    if (source->filled_count > 0)
        source->complete = true;
    else
        start_record(source);
}

static bool refuse(const records *source, const char *problem, ferrule_error *error)
{
    return error_set(error, FERRULE_INVALID, "%s, line %zu: %s", source->name, source->first_line,
                     problem);
}

#define NOT_UTF8 "this is not UTF-8 text; save the file as \"CSV UTF-8\""

/* Gives the parser no more than one line, so that at most one record ends. */
static bool parse_line(records *source, ferrule_error *error)
{
    const char *start = source->chunk + source->chunk_used;
    size_t size = strcspn(start, "\r\n");
    size_t mark = source->bytes == 0 ? mark_size(start) : 0;
    if (source->bytes == 0)
        source->first_line = source->line;
    if (source->chunk_used + size < source->chunk_size) {
        if (start[size] == '\0')
            return refuse(source, NOT_UTF8, error);
        source->line += !(size == 0 && *start == '\n' && source->last_byte == '\r');
        size++;
    }
    source->last_byte = start[size - 1];
    source->chunk_used += size;
    source->bytes += size;
    csv_parse(&source->parser, start + mark, size - mark, on_cell, on_record_end, source);
    if (source->bytes > RECORD_MAX_BYTES || source->filled_count > RECORD_MAX_CELLS)
        return refuse(source, "the row is over 1 MiB or 4,096 cells; look for an unclosed quote",
                      error);
    return true;
}

static bool parse_end(records *source, ferrule_error *error)
{
    if (ferror(source->stream))
        return error_set(error, FERRULE_INVALID, "cannot read %s: %s", source->name,
                         g_strerror(errno));
    csv_set_opts(&source->parser, CSV_STRICT | CSV_STRICT_FINI);
    return csv_fini(&source->parser, on_cell, on_record_end, source) == 0 ||
           refuse(source, "a quote opens and never closes; close it", error);
}

/* Of any spaces, such as the no-break ones in text copied from a web page. */
static char *trim(char *cell, size_t length)
{
    char *end = cell + length;
    if (g_ascii_isgraph(*cell) && g_ascii_isgraph(end[-1]))
        return cell;
    while (cell < end && g_unichar_isspace(g_utf8_get_char(cell)))
        cell = g_utf8_next_char(cell);
    while (cell < end && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    *end = '\0';
    return cell;
}

static bool take_record(const records *source, record **row, ferrule_error *error)
{
    size_t count = source->filled_count;
    size_t size = sizeof(record) + count * sizeof(char *) + source->text->len;
    g_autofree record *taken = g_malloc(size);
    *taken = (record){.line = source->first_line, .count = count, .size = size};
    char *cell = memcpy(taken->cells + count, source->text->str, source->text->len);
    for (size_t column = 0; column < count; column++) {
        size_t length = strlen(cell);
        if (!g_utf8_validate_len(cell, length, NULL))
            return refuse(source, NOT_UTF8, error);
        taken->cells[column] = trim(cell, length);
        cell += length + 1;
    }
    *row = g_steal_pointer(&taken);
    return true;
}

bool records_next(records *source, record **row, ferrule_error *error)
{
    *row = NULL;
    start_record(source);
    while (!source->complete && (source->chunk_used < source->chunk_size || refill(source)))
        if (!parse_line(source, error))
            return false;
    if (!source->complete && !parse_end(source, error))
        return false;
    return !source->complete || take_record(source, row, error);
}
