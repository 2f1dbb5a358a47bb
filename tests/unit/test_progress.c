#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pty.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/io/report/progress.h"

static void log_gets_a_line_at_each_tenth(void **state)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    progress *bar = progress_new(out);
    for (int step = 0; step < 250; step++)
        progress_show(bar, step / 1000.0, "a\033b");
    progress_free(bar);
    fclose(out);
    assert_string_equal(text, "  0% a\\u001bb\n 10% a\\u001bb\n 20% a\\u001bb\n");
    free(text);
}

static void terminal_gets_a_bar_that_is_erased(void **state)
{
    int screen, device;
    if (openpty(&screen, &device, NULL, NULL, NULL) != 0)
        skip();
    FILE *out = fdopen(device, "w");
    progress *bar = progress_new(out);
    progress_show(bar, 0.2, "training");
    progress_show(bar, 0.201, "training");
    progress_free(bar);
    fclose(out);

    char text[128] = "";
    FILE *in = fdopen(screen, "r");
    assert_true(fread(text, 1, sizeof text - 1, in) > 0);
    fclose(in);
    assert_string_equal(text, "\r\033[K[#####                    ]  20% training\r\033[K");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(log_gets_a_line_at_each_tenth),
        cmocka_unit_test(terminal_gets_a_bar_that_is_erased),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
