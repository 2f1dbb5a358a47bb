ferrule_library(keyd_logic
  SOURCES audit.c commands.c config.c deployment.c gate.c granter.c groups.c journal.c keyring.c
          members.c report.c restore_order.c roster.c store.c upkeep.c
  LINK runtime_service)
ferrule_program(keyd SOURCES admin_desk.c join_desk.c main.c replica.c LINK keyd_logic)

ferrule_library(keyd_commands
  SOURCES cli/administrators.c cli/apply.c cli/audit.c cli/audit_log.c cli/backup.c
          cli/backup_file.c cli/device.c cli/enrol.c cli/enrolment.c cli/group.c cli/import.c
          cli/intake.c cli/member.c cli/orders.c cli/plan.c cli/recovery.c cli/restore.c cli/rotate.c
  LINK keyd_logic io_report io_table sdk_mqtt)

if(BUILD_TESTING)
  ferrule_library(keyd_rig SOURCES ${PROJECT_SOURCE_DIR}/tests/unit/keyd_rig.c LINK keyd_logic)
endif()
foreach(subject burst delivery exchange policy renewal roster)
  ferrule_test(${subject} LINK keyd_rig)
endforeach()
ferrule_test(records LINK keyd_rig keyd_commands)
foreach(subject commands gate member member_state)
  ferrule_fuzzer(${subject} LINK keyd_rig)
endforeach()
ferrule_fuzzer(records LINK keyd_rig keyd_commands)
