#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#include "tests/unit/lab_rig.h"

static void expect_refusal(const GByteArray *file, const char *words)
{
    ferrule_error error;
    assert_null(lab_model_load(file->data, file->len, &error));
    assert_non_null(strstr(error.message, words));
}

static void loaded_model_saves_the_same_bytes(void **state)
{
    g_autoptr(GByteArray) file = rig_model_file();
    g_autoptr(lab_model) model = lab_model_load(file->data, file->len, NULL);
    assert_string_equal(lab_model_family(model), "auto");
    assert_string_equal(lab_model_sensor(model), "CO2");
    assert_int_equal(lab_model_span(model), LAB_WINDOW);
    assert_true(model->cells.cells[0].intensity == 0.3);
    g_autoptr(GByteArray) again = model_save(model);
    assert_int_equal(again->len, file->len);
    assert_memory_equal(again->data, file->data, file->len);
}

static void every_truncation_and_flipped_byte_is_refused(void **state)
{
    g_autoptr(GByteArray) file = rig_model_file();
    for (size_t place = 0; place < file->len; place++) {
        assert_null(lab_model_load(file->data, place, NULL));
        file->data[place] ^= 0x40;
        assert_null(lab_model_load(file->data, file->len, NULL));
        file->data[place] ^= 0x40;
    }
}

static void refusals_name_their_cause(void **state)
{
    enum { VERSION_AT = 8, INPUTS_AT = 16 };
    g_autoptr(GByteArray) file = rig_model_file();
    file->data[INPUTS_AT] = INPUTS_CONTEXT; /* wider than the members take */
    expect_refusal(file, "checksum");
    rig_reseal(file);
    expect_refusal(file, "do not fit together");
    file->data[VERSION_AT] = 9;
    expect_refusal(file, "has format 9, and this Ferrule reads format 1");
    file->data[0] = '{';
    expect_refusal(file, "not a sensor model");
}

static void batches_do_not_change_verdicts(void **state)
{
    enum { COUNT = 300 };
    g_autoptr(GByteArray) file = rig_model_file();
    g_autoptr(lab_model) model = lab_model_load(file->data, file->len, NULL);
    g_autofree double *signal = rig_signal(COUNT * LAB_WINDOW, 1);
    float readings[COUNT * LAB_WINDOW];
    for (size_t index = 0; index < G_N_ELEMENTS(readings); index++)
        readings[index] = (float)signal[index];
    lab_verdict together[COUNT], alone;
    assert_true(lab_model_judge(model, readings, COUNT, together, NULL));
    assert_true(together[0].fault != together[COUNT - 1].fault);
    for (size_t index = 0; index < COUNT; index++) {
        assert_true(lab_model_judge(model, readings + index * LAB_WINDOW, 1, &alone, NULL));
        assert_true(fabsf(alone.fault - together[index].fault) < 1e-5);
    }
}

static void impossible_reading_is_a_fault(void **state)
{
    g_autoptr(GByteArray) file = rig_model_file();
    g_autoptr(lab_model) model = lab_model_load(file->data, file->len, NULL);
    const float readings[2 * LAB_WINDOW] = {[3] = INFINITY, [LAB_WINDOW + 19] = NAN};
    lab_verdict verdicts[2];
    assert_true(lab_model_judge(model, readings, 2, verdicts, NULL));
    assert_true(verdicts[0].fault == 1 && verdicts[1].fault == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loaded_model_saves_the_same_bytes),
        cmocka_unit_test(every_truncation_and_flipped_byte_is_refused),
        cmocka_unit_test(refusals_name_their_cause),
        cmocka_unit_test(batches_do_not_change_verdicts),
        cmocka_unit_test(impossible_reading_is_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
