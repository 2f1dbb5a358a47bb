/* The input is read as a table, and also taken as edits to exports with many of its forms. */
#include "common/io/table.h"
#include "tests/fuzz/splice.h"

static void read_all(bytes text)
{
    ferrule_error error;
    g_autoptr(table) input =
        table_open_stream(fmemopen((void *)text.data, text.size, "r"), "in", &error);
    while (input && table_next(input, &error) == TABLE_ROW) {
        int64_t time_ms;
        double value;
        if (!table_time(input, &time_ms, &error))
            g_assert_true(g_utf8_validate(error.message, -1, NULL));
        for (size_t column = 0; column < table_width(input); column++)
            if (!table_reading(input, column, &value, &error))
                g_assert_true(g_utf8_validate(error.message, -1, NULL));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const samples[] = {
        "Tag;a\nUnit;b\n\nDate;Time;t;u\n;;bar;-\n13/01/24;1:02 PM;1.234,5;2 %\n"
        "14/01/24;23:59:59,5+01;(7);3 %\nTotal;;1;2\n",
        "time_ms,name,t\n20240113120000,\"a;b\",1e3\n# c\n202401131201,d,off\n",
    };
    read_all((bytes){data, size});
    for (size_t index = 0; index < G_N_ELEMENTS(samples); index++) {
        g_auto(spliced) text =
            splice_sample(bytes_of_text(samples[index]), &(bytes_reader){.rest = {data, size}});
        read_all(bytes_of_spliced(text));
    }
    return 0;
}
