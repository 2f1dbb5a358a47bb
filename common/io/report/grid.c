#include "common/io/report/grid.h"

#include <string.h>

#include "common/io/cell.h"
#include "common/runtime/command.h"

/* A longer cell pushes its own row aside, so that one long name does not pad every row. */
enum { WIDEST_COLUMN = 120 };

typedef struct {
    size_t width;   /* of its widest cell on a terminal, up to WIDEST_COLUMN */
    size_t numbers; /* cells that start with one */
} grid_column;

struct grid {
    GPtrArray *texts;
    GArray *columns;
};

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text && width < WIDEST_COLUMN; text = g_utf8_next_char(text)) {
        gunichar character = *text & 0x80 ? g_utf8_get_char(text) : 0;
        if (!character || !g_unichar_iszerowidth(character))
            width += character && g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

static void append(grid *cells, const char *given)
{
    char *text = command_printable(given);
    grid_column *column =
        &g_array_index(cells->columns, grid_column, cells->texts->len % cells->columns->len);
    column->width = MAX(column->width, width_of(text));
    if (cells->texts->len >= cells->columns->len)
        column->numbers += g_ascii_isdigit(text[strspn(text, "<>+-")]) != 0;
    g_ptr_array_add(cells->texts, text);
}

void grid_add_column(grid *cells, const char *name)
{
    g_array_set_size(cells->columns, cells->columns->len + 1);
    append(cells, name);
}

grid *grid_new(const char *headers)
{
    grid *cells = g_new(grid, 1);
    cells->texts = g_ptr_array_new_with_free_func(g_free);
    cells->columns = g_array_new(FALSE, TRUE, sizeof(grid_column));
    g_auto(GStrv) names = g_strsplit(headers, "|", -1);
    for (char **name = names; *name; name++)
        grid_add_column(cells, *name);
    return cells;
}

void grid_free(grid *cells)
{
    if (!cells)
        return;
    g_ptr_array_unref(cells->texts);
    g_array_unref(cells->columns);
    g_free(cells);
}

void grid_add(grid *cells, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    append(cells, text);
}

void grid_add_row(grid *cells, ...)
{
    va_list texts;
    va_start(texts, cells);
    for (const char *text; (text = va_arg(texts, const char *));)
        grid_add(cells, "%s", text);
    va_end(texts);
}

size_t grid_columns(const grid *cells)
{
    return cells->columns->len;
}

size_t grid_rows(const grid *cells)
{
    return cells->texts->len / cells->columns->len;
}

const char *grid_cell(const grid *cells, size_t row, size_t column)
{
    return cells->texts->pdata[row * grid_columns(cells) + column];
}

bool grid_is_numeric(const grid *cells, size_t column)
{
    return 2 * g_array_index(cells->columns, grid_column, column).numbers >= grid_rows(cells);
}

void grid_print(const grid *cells, FILE *out)
{
    for (size_t row = 0; row < grid_rows(cells); row++) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (size_t column = 0; column < grid_columns(cells); column++) {
            const char *text = grid_cell(cells, row, column);
            int spare =
                (int)(g_array_index(cells->columns, grid_column, column).width - width_of(text));
            int before = grid_is_numeric(cells, column) ? spare : 0;
            g_string_append_printf(line, "%*s%s%*s", before, "", text, spare - before + 2, "");
        }
        fprintf(out, "%s\n", g_strchomp(line->str));
    }
}

void grid_append_csv_cell(GString *row, const char *text)
{
    const char *start = text + strspn(text, " ");
    bool formula = *start && strchr("=+-@", *start) && start[1] && !cell_is_data(start);
    g_autofree char *printable = command_printable(text);
    g_autoptr(GString) cell = g_string_prepend(g_string_new(printable), formula ? "'" : "");
    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(row, strpbrk(cell->str, ",;|\"") ? "\"%s\"" : "%s", cell->str);
}
