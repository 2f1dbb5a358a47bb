#include "common/io/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    ferrule_error error;
    g_autoptr(table) input = table_open_stream(fmemopen((void *)bytes, size, "r"), "in", &error);
    while (input && table_next(input, &error) == TABLE_ROW) {
        int64_t time_ms;
        double value;
        if (!table_time(input, &time_ms, &error))
            g_assert_true(g_utf8_validate(error.message, -1, NULL));
        for (size_t column = 0; column < table_width(input); column++)
            if (!table_reading(input, column, &value, &error))
                g_assert_true(g_utf8_validate(error.message, -1, NULL));
    }
    return 0;
}
