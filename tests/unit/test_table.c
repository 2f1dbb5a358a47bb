#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/io/table.h"

static table *open_text(const char *text, ferrule_error *error)
{
    return table_open_stream(fmemopen((char *)text, strlen(text), "r"), "in.csv", error);
}

static bool describe_row(const table *input, GString *out, ferrule_error *error)
{
    int64_t time_ms = 0;
    if (table_has_time(input) && !table_time(input, &time_ms, error))
        return false;
    g_string_append_printf(out, "@%" G_GINT64_FORMAT, time_ms / 1000);
    for (size_t column = 0; column < table_width(input); column++) {
        double value;
        if (!table_is_numeric(input, column))
            continue;
        if (!table_reading(input, column, &value, error))
            return false;
        g_string_append_printf(out, " %s=%g", table_name(input, column), value);
    }
    return true;
}

/* Every row's time and readings, or else the error. */
static char *describe(const char *text)
{
    ferrule_error error;
    g_autoptr(table) input = open_text(text, &error);
    g_autoptr(GString) out = g_string_new(NULL);
    table_step step = TABLE_FAILED;
    while (input && (step = table_next(input, &error)) == TABLE_ROW &&
           describe_row(input, out, &error))
        continue;
    return g_strdup(step == TABLE_END ? out->str : error.message);
}

static void expect(const char *text, const char *expected)
{
    g_autofree char *description = describe(text);
    if (!g_str_has_prefix(description, expected))
        fail_msg("%s\ngave %s", text, description);
}

static void saved_forms_give_the_clean_result(void **state)
{
    const char *forms[] = {
        "time,t\n2020-01-13 00:00:00,1.5\n2020-01-13 00:00:00,2\n",
        "\xef\xbb\xbftime,t\r\n2020-01-13 00:00:00,1.5\r\n2020-01-13 00:00:00,2",
        "time,t\r2020-01-13,1.5\r2020-01-13,2\r",
        "time;t\n13.01.2020 00:00;1,5\n13.01.2020 00:00;2\n",
        "time\tt\n1/13/2020\t1,5\n\n\t\n1/13/2020\t2\n",
        "Pump 7,\nExported today,\n,\ntime,t,\n13/01/2020,\"1,5\",\n13/01/2020,2,\n",
        "\"time\",\"t\"\n\"1\",\"2020-01-13 00:00:00\",1.5\n\"2\",2020-01-13 00:00:00,2\n",
        ",time,t\n0,1578873600,1.5\n1,1578873600,2\n",
        "# logger 2\nts,t\n1578873600000,1.5\nts,t\n# restart\n1578873600000,2\n",
        "date,time,site,t\n2020-01-13,00:00,A1,1.5\n2020-01-13,12:00 AM,A1,2\n",
        "time,t\n,\u00b0C\n2020-01-13,1.5\n2020-01-13,2\n",
        "time,t\n,-\n2020-01-13,1.5\n2020-01-13,2\n",
        "date,t\n43843,1.5\n43843,2\n",
        "time,t\n2020-01-13,1.5\n2020-01-13,2\nTotal,3.5\nMax:,2\n",
        "site,time,t\nA,2020-01-13,1.5\nA,2020-01-13,2\nGrand total,,3.5\n",
        "```csv\ntime,t\n2020-01-13,1.5\n2020-01-13,2\n```\n",
        "time;t\n2020-01-13;1,5 \u00b0C\n2020-01-13;2 \u00b0C\n",
        "time,t\n2020-01-13,1.5%\n2020-01-13,\u00a02%\u00a0\n",
        "Time Stamp,t\n20200113000000,1.5\n20200113000000,2\n",
        "when,t\n20200113T010000+01,1.5\n20200113 00:00,2\n",
        "Tag,FIC-101\nExported,2021-05-05\nUnit,bar\ntime,t\n2020-01-13,1.5\n2020-01-13,2\n",
        "calibrated,time,t\n2019-01-01,2020-01-13,1.5\n2019-01-01,2020-01-13,2\n",
        "TOA5,logger,CR1000\nTIMESTAMP,t\nTS,m3/h\n,Avg\n2020-01-13,1.5\n2020-01-13,2\n",
        "\ufeff\"time\",t\n2020-01-13,1.5\n\ufeff\"time\",t\n2020-01-13,2\n",
        "Pump 7, hall 2\nBy day, in bar\ntime;t\n13-Jan-20;1,5\n13-Jan-20;2,0\n",
    };
    for (size_t index = 0; index < G_N_ELEMENTS(forms); index++)
        expect(forms[index], "@1578873600 t=1.5@1578873600 t=2");
}

static void odd_shapes_are_read(void **state)
{
    expect("1970-01-01 00:00:05.5  3 1.5\n1970-01-01 00:00:06 4\n",
           "@5 column3=3 column4=1.5@6 column3=4 column4=nan");
    expect("t\n1,5\n2,25\n", "@0 t=1.5@0 t=2.25");
    expect("1.5\n2\n", "@0 column1=1.5@0 column1=2");
    expect("a,a\nON,n/a\noff,3\n", "@0 a=1 a_2=nan@0 a=0 a_2=3");
    expect("note,t\n\"a\nb\nc;\"\"\nd\",1\n6\" pipe,2\n", "@0 t=1@0 t=2");
    expect("time,1,2\n7,8,9\n", "@7 1=8 2=9");
}

static void times_are_put_together(void **state)
{
    expect("t,time,date\n1,00:00:05,1970-01-02\n", "@86405 t=1");
    expect("time,lasted,t\n1970-01-01 00:00:05,01:00,1\n", "@5 t=1");
    expect("time,t\n23:59:59,1\n00:00:01,2\n00:00:00,3\n", "@86399 t=1@86401 t=2@86400 t=3");
    expect("Time (s),t\n30000,1\n", "@30000 t=1");
    expect("time [min],t\n2,1\n", "@120 t=1");
    expect("time_us,t\n2000000,1\n", "@2 t=1");
}

static void rows_that_resemble_units_and_totals_are_kept(void **state)
{
    expect("name,until,port\npump,,\nfan,1970-01-02,2\n", "in.csv, line 2, column until");
    expect("name,port\npump,unknown\nmax,2\n", "@0 port=nan@0 port=2");
    expect("a,b\nNaN,NaN\n1,2\n", "@0 a=nan b=nan@0 a=1 b=2");
    expect("id,t,u\n#7 pump,2\n# moved, 2023\nfan,3,4\nvalve,5,6\n", "@0 t=2 u=nan@0 t=3");
    expect("id,time,t\n#7,1970-01-02,2\n", "@86400 t=2");
    expect("name,groups,t\npump,a;b,1\nfan,a;c,2\n", "@0 t=1@0 t=2");
}

static void a_late_column_is_read(void **state)
{
    g_autoptr(GString) text = g_string_new("a;late;note\n");
    for (int row = 0; row < 1100; row++)
        g_string_append(text, "1;No Data;\n");
    g_string_append(text, "2,5;7,5;probe 3\n");
    g_autofree char *description = describe(text->str);
    assert_true(g_str_has_suffix(description, "@0 a=1@0 a=2.5 late=7.5"));
}

static void a_given_order_settles_dates(void **state)
{
    const int64_t days[] = {
        [DATE_MONTH_FIRST] = 12054, [DATE_DAY_FIRST] = 12084, [DATE_YEAR_FIRST] = 11356};
    for (date_order order = 0; order < G_N_ELEMENTS(days); order++) {
        g_autoptr(table) input = open_text("time,t\n01/02/03,1\n", NULL);
        int64_t time_ms;
        table_set_date_order(input, order);
        assert_int_equal(table_next(input, NULL), TABLE_ROW);
        assert_true(table_time(input, &time_ms, NULL));
        assert_int_equal(time_ms / 86400000, days[order]);
    }
}

static void names_are_found_in_any_case_and_composition(void **state)
{
    g_autoptr(table) input = open_text("a,\u00d6ldruck,Temp\u00e9rature\n1,2,3\n", NULL);
    assert_int_equal(table_find(input, "\u00f6LDRUCK"), 1);
    assert_int_equal(table_find(input, "tempe\u0301rature"), 2);
    assert_int_equal(table_find(input, "\xff"), -1);
}

static void doubts_name_the_line_and_the_cause(void **state)
{
    expect("time,t\n01/02/2020,1\n",
           "in.csv, line 2, column time: \"01/02/2020\" may have the day");
    expect("a;t\n1;1,234\n", "in.csv, line 2, column t: \"1,234\" may have a decimal comma");
    expect("a,t\n1,2\n1,3\n\n1,4x\n", "in.csv, line 5, column t: \"4x\" is not a number");
    expect("time,t\n2020-01-01,1,5\n", "in.csv, line 2: 3 cells in a table of 2 columns");
    expect("a,t\r\n1,2\r\n1,\"2\r\n", "in.csv, line 3: a quote opens");
    expect("a,\xb0\n1,2\n", "in.csv, line 1: this is not UTF-8");
    expect("a;t\n1;987\n1;1.020\n", "in.csv, line 3, column t: \"1.020\" may have a decimal point");
    expect("time,t\n24-01-13,1\n", "in.csv, line 2, column time: \"24-01-13\" may have the year");
    expect("time,t\n24/01/13,1\n24/01/14,1\n", "in.csv, line 3, column time: \"24/01/14\" may");
    expect("Zeit;t\n4. Okt 2024;1\n", "in.csv, line 2, column Zeit: \"4. Okt 2024\" is not a time");
    expect("a,t\n1,2 bar\n1,3 bar\n1,4 psi\n", "in.csv, line 4, column t: \"4 psi\" is not a");
    expect("\xff\xfet", "in.csv, line 1: this is not UTF-8");
    expect("\n\n", "in.csv is empty");
}

static void a_late_date_settles_the_order(void **state)
{
    g_autoptr(GString) text = g_string_new("time,t\n");
    for (int row = 0; row < 5000; row++)
        g_string_append(text, "02/01/1970,1\n");
    g_string_append(text, "13/01/1970,1\n");
    expect(text->str, "@86400 t=1");
}

static void text_cells_keep_their_lines(void **state)
{
    g_autoptr(table) input = open_text("Name;Note\n\npump-1;\"a;\nb\"\n pump-2 \nc;d\n", NULL);
    assert_int_equal(table_find(input, "note"), 1);
    assert_int_equal(table_find(input, "group"), -1);
    assert_int_equal(table_next(input, NULL), TABLE_ROW);
    assert_string_equal(table_text(input, 1), "a;\nb");
    assert_int_equal(table_line(input), 3);
    assert_int_equal(table_next(input, NULL), TABLE_ROW);
    assert_string_equal(table_text(input, 0), "pump-2");
    assert_string_equal(table_text(input, 1), "");
    assert_int_equal(table_line(input), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saved_forms_give_the_clean_result),
        cmocka_unit_test(odd_shapes_are_read),
        cmocka_unit_test(times_are_put_together),
        cmocka_unit_test(rows_that_resemble_units_and_totals_are_kept),
        cmocka_unit_test(a_late_column_is_read),
        cmocka_unit_test(a_given_order_settles_dates),
        cmocka_unit_test(names_are_found_in_any_case_and_composition),
        cmocka_unit_test(doubts_name_the_line_and_the_cause),
        cmocka_unit_test(a_late_date_settles_the_order),
        cmocka_unit_test(text_cells_keep_their_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
