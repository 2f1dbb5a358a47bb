include(${PROJECT_SOURCE_DIR}/cmake/TreeSitter.cmake)

ferrule_library(code_parse
  SOURCES arena.c dependence.c finding.c flow.c graph.c source.c syntax.c token.c unit.c
          parse/condition.c parse/headers.c parse/literal.c parse/lower.c parse/lower_expression.c
          parse/lower_statement.c parse/lower_type.c parse/macros.c parse/preprocess.c
          parse/repair.c
  LINK sdk_member tree_sitter)

ferrule_embed(code_default_rules ${CMAKE_CURRENT_SOURCE_DIR}/engine/default.rules)
set(engine_sources
    access.c arithmetic.c call.c checks.c constraint.c conversion.c engine.c evaluate.c execute.c
    explore.c heap.c library.c library_copy.c library_format.c library_resource.c library_search.c library_taint.c loop.c memory.c
    names.c pattern.c pattern_call.c pattern_crypto.c pattern_loop.c pattern_result.c pattern_secret.c race.c
    recursion.c report.c rules.c taint.c text.c truth.c value.c variable.c)
list(TRANSFORM engine_sources PREPEND engine/)
ferrule_library(code_engine SOURCES program.c code_default_rules.c ${engine_sources} LINK code_parse)

ferrule_library(code_scan
  SOURCES scan/baseline.c scan/changes.c scan/compile_commands.c scan/job.c scan/output.c scan/output_html.c
          scan/output_json.c scan/output_sarif.c scan/plan.c scan/project.c
          scan/reach.c scan/remote.c scan/select.c scan/sift.c
  LINK code_engine io_report jobs)
ferrule_library(code_commands SOURCES scan/command_graph.c scan/command_scan.c scan/commands.c
                LINK code_scan)
ferrule_program(ferrule-code SOURCES main.c LINK llm_commands code_commands)

ferrule_test(code_engine LINK code_engine)
ferrule_test(code_graph LINK code_parse)
ferrule_test(code_unit LINK code_parse)
ferrule_fuzzer(code LINK code_engine)
ferrule_fuzzer(code_rules LINK code_scan)
