ferrule_library(io_cell SOURCES cell.c LINK PkgConfig::glib m)
ferrule_library(io_table SOURCES records.c table.c table_columns.c table_time.c
                LINK io_cell sdk_member ${CSV_LIBRARY})
ferrule_test(cell LINK io_table)
ferrule_test(table LINK io_table)
ferrule_fuzzer(table LINK io_table)

add_subdirectory(http)
add_subdirectory(report)
