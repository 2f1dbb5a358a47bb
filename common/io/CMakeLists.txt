ferrule_library(io_table SOURCES cell.c records.c table.c table_columns.c
                LINK sdk_member ${CSV_LIBRARY} m)
ferrule_test(cell LINK io_table)
ferrule_test(table LINK io_table)
ferrule_fuzzer(table LINK io_table)

add_subdirectory(report)
