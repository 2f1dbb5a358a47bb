find_file(ENGLISH_WORDS american-english-small PATHS /usr/share/dict REQUIRED)
file(STRINGS ${ENGLISH_WORDS} words ENCODING UTF-8 REGEX "^[a-z]+$")
list(FILTER words EXCLUDE REGEX "^..?$|................") # english.c takes 3 to 15 letters
list(SORT words)
list(JOIN words "\",\n\"" words)
file(CONFIGURE OUTPUT english_words.inc CONTENT "\"${words}\"\n")

# What a service needs. It loads neither BLAS nor libcurl.
ferrule_library(topic_names
  SOURCES baseline.c cosine.c english.c form.c frequency.c list.c synonyms.c usage.c
          usage_signs.c yardstick.c
  LINK ml_word_vectors PkgConfig::zlib)
target_include_directories(topic_names PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(cosine.c PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno")

ferrule_library(topic_forger SOURCES forger.c LINK ml_hub topic_names)
ferrule_program(ferrule-sim-topics SOURCES cli/sim_main.c LINK topic_forger)
ferrule_program(ferrule-topics
  SOURCES cli/check.c cli/eval.c cli/inspect.c cli/jury.c cli/main.c cli/meaning.c
  LINK topic_forger)
ferrule_program(bench-topics SOURCES ${PROJECT_SOURCE_DIR}/bench/topics.c LINK topic_names)
set_target_properties(bench-topics PROPERTIES EXCLUDE_FROM_ALL ON)

ferrule_test(cosine LINK topic_names)
ferrule_test(topic_baseline LINK topic_names)
ferrule_fuzzer(topic_names LINK topic_names)
