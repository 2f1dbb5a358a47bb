ferrule_library(edge_logic SOURCES backhaul.c board.c config.c edge.c history.c key_desk.c proxy.c
                LINK runtime_service sdk_coap)
ferrule_program(coap-edge SOURCES main.c LINK edge_logic)
ferrule_program(ferrule-coap
  SOURCES cli/main.c cli/observe.c cli/request.c cli/serve.c cli/session.c
  LINK runtime_command sdk_coap)

ferrule_test(history LINK edge_logic)
ferrule_program(bench-coap SOURCES ${PROJECT_SOURCE_DIR}/bench/coap.c LINK sdk_coap)
set_target_properties(bench-coap PROPERTIES EXCLUDE_FROM_ALL ON)
