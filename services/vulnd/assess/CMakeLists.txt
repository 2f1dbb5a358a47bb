ferrule_library(assess_devices
  SOURCES devices.c devices_inventory.c devices_json.c devices_xml.c version.c
  LINK data_text PkgConfig::jansson)
ferrule_library(assess
  SOURCES assessor.c findings.c designation.c designation_text.c job.c match.c outlook.c present.c threats.c
  LINK assess_devices attack_classes data_store jobs weakness_model)
ferrule_program(ferrule-assess SOURCES main.c LINK assess)

ferrule_test(version LINK assess_devices ml_random)
ferrule_fuzzer(devices LINK assess_devices)
