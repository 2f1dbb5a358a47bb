#include "common/runtime/loop.h"
#include "common/runtime/mailbox.h"
#include "tests/unit/kit.h"

static void never_handle(void *context G_GNUC_UNUSED, void *item G_GNUC_UNUSED)
{
    fail();
}

static void count(void *discarded)
{
    ++*(int *)discarded;
}

static void closing_discards_what_waits_without_a_turn_of_the_loop(void **state G_GNUC_UNUSED)
{
    int discarded = 0;
    g_autoptr(event_loop) loop = event_loop_new();
    mailbox *box = mailbox_hold(mailbox_new(&loop->uv, 1 << 20, never_handle, count, NULL));
    assert_true(mailbox_post(box, &discarded, 1));
    mailbox_close(box);
    assert_int_equal(discarded, 1);
    assert_false(mailbox_post(box, &discarded, 1));
    assert_int_equal(discarded, 2);
    mailbox_release(box);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(closing_discards_what_waits_without_a_turn_of_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
