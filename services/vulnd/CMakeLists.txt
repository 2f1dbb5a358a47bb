add_subdirectory(code)
add_subdirectory(llm)
add_subdirectory(data)
add_subdirectory(attack)
add_subdirectory(weakness)
add_subdirectory(assess)

ferrule_program(vulnd SOURCES main.c LINK assess code_scan job_service)
