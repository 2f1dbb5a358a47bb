pkg_check_modules(archive REQUIRED QUIET IMPORTED_TARGET libarchive)
pkg_check_modules(expat REQUIRED QUIET IMPORTED_TARGET expat)
pkg_check_modules(sqlite REQUIRED QUIET IMPORTED_TARGET sqlite3)

ferrule_library(data_text SOURCES cpe.c list.c names.c rows.c xml.c LINK io_table PkgConfig::expat)
ferrule_library(data_store SOURCES catalogue.c database.c sources.c store.c
                LINK data_text io_report PkgConfig::sqlite)
ferrule_library(data_feed SOURCES draft.c draft_csaf.c draft_json.c feed.c feed_json.c
                feed_table.c feed_xml.c LINK data_text runtime_command PkgConfig::archive PkgConfig::jansson)
ferrule_library(data_import SOURCES import.c store_writer.c
                LINK data_feed data_store)
ferrule_library(data_sync SOURCES sync.c sync_list.c sync_nvd.c sync_staging.c
                LINK data_import io_http PkgConfig::zlib)
ferrule_program(ferrule-data SOURCES main.c LINK data_sync)

ferrule_test(names LINK data_text)
ferrule_fuzzer(feed LINK data_feed data_store)
