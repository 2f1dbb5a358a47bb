/* Random bytes would never pass the checksum. So the input is a list of edits to a sound file,
 * which is then sealed again: two bytes choose a place, and the third goes there. */
#include "tests/unit/lab_rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GByteArray) file = rig_model_file();
    for (; size >= 3; data += 3, size -= 3)
        file->data[(data[0] << 8 | data[1]) % file->len] = data[2];
    if (size == 2)
        g_byte_array_set_size(file, file->len - data[0]);
    rig_reseal(file);

    g_autoptr(lab_model) model = lab_model_load(file->data, file->len, NULL);
    float readings[2 * LAB_SPAN] = {20, 21, 3e38F, -3e38F, 0, 1e-40F};
    lab_verdict verdicts[2];
    if (model && lab_model_judge(model, readings, 2, verdicts, NULL))
        g_assert_true(verdicts->fault >= 0 && verdicts->fault <= 1 &&
                      verdicts->kind <= FAULT_SPIKE);
    return 0;
}
