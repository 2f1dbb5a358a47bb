include(${PROJECT_SOURCE_DIR}/cmake/TreeSitter.cmake)

ferrule_library(code_parse
  SOURCES arena.c dependence.c finding.c flow.c graph.c syntax.c token.c unit.c parse/condition.c
          parse/headers.c parse/literal.c parse/lower.c parse/lower_expression.c
          parse/lower_statement.c parse/lower_type.c parse/macros.c parse/preprocess.c
          parse/repair.c
  LINK sdk_member tree_sitter)
