ferrule_library(keyd_logic
  SOURCES audit.c commands.c config.c deployment.c gate.c granter.c groups.c journal.c keyring.c
          members.c report.c restore_order.c roster.c store.c upkeep.c
  LINK runtime_service)
ferrule_program(keyd SOURCES admin_desk.c join_desk.c main.c replica.c LINK keyd_logic)
