#include "services/vulnd/data/list.h"

static bool is_bare(const char *cell)
{
    return !cell[strspn(cell, "0123456789;,.| ")];
}

bool list_has_cwes(const char *cell)
{
    return is_bare(cell) || strcasestr(cell, "CWE");
}

cwe_reader list_read_cwes(const char *cell)
{
    return (cwe_reader){cell, is_bare(cell)};
}

bool list_next_cwe(cwe_reader *reader, unsigned *number)
{
    *number = 0; /* which is no id: a spreadsheet may write "79.0" */
    if (reader->is_bare) {
        while (*number == 0 && list_next_number(&reader->rest, number))
            continue;
        return *number != 0;
    }
    for (const char *mark; *number == 0 && (mark = strcasestr(reader->rest, "CWE"));) {
        reader->rest = mark + strlen("CWE");
        reader->rest += strspn(reader->rest, "-_: \u2010\u2011\u2013");
        if (g_ascii_isdigit(*reader->rest))
            list_next_number(&reader->rest, number);
    }
    return *number != 0;
}
