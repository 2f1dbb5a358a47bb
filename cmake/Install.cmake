# `cmake --install`, and `cpack` for a .deb. The programs find each other by standing side by side,
# in a folder of their own since their names are short; only `ferrule` is on the PATH.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package ${PROJECT_SOURCE_DIR}/deploy/package)
set(made ${PROJECT_BINARY_DIR}/package)

set(subcommands anomaly assess attack coap code data forward malware sim sim-topics topics traffic
                weakness)
list(TRANSFORM subcommands PREPEND ferrule-)
set(programs ferrule ${subcommands} keyd smqtt-bridge coap-edge anomalyd vulnd malxd)
install(TARGETS ${programs} DESTINATION lib/ferrule)
file(MAKE_DIRECTORY ${made})
file(CREATE_LINK ../lib/ferrule/ferrule ${made}/ferrule SYMBOLIC)
install(FILES ${made}/ferrule DESTINATION bin)

set_target_properties(libferrule PROPERTIES EXPORT_NAME ferrule)
install(TARGETS libferrule EXPORT ferrule INCLUDES DESTINATION include)
install(DIRECTORY common/sdk/include/ferrule TYPE INCLUDE)
install(EXPORT ferrule NAMESPACE ferrule:: FILE ferrule-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ferrule)
write_basic_package_version_file(${made}/ferrule-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${made}/ferrule-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ferrule)
file(RELATIVE_PATH up_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(${package}/ferrule.pc.in ${made}/ferrule.pc @ONLY)
install(FILES ${made}/ferrule.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Both are read off the built programs.
install(CODE "
  execute_process(COMMAND ${package}/manual.sh $<TARGET_FILE:ferrule> ${made}/man1
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${package}/bill-of-materials.sh ${PROJECT_BINARY_DIR}
                  OUTPUT_FILE ${made}/ferrule.cdx.json COMMAND_ERROR_IS_FATAL ANY)")
install(DIRECTORY ${made}/man1 TYPE MAN)
install(FILES ${made}/ferrule.cdx.json README.md CHANGELOG.md LICENSE TYPE DOC)
# What is compiled in asks for its notice to go with it.
file(GLOB notices /usr/share/doc/wamerican-small/copyright ${PROJECT_BINARY_DIR}/tree-sitter/*/LICENSE)
file(WRITE ${made}/NOTICES "")
foreach(path ${notices})
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  file(READ ${path} text)
  file(APPEND ${made}/NOTICES "==== ${name}\n\n${text}\n")
endforeach()
install(FILES ${made}/NOTICES TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(DIRECTORY proto deploy/grafana deploy/prometheus DESTINATION share/ferrule
        PATTERN CMakeLists.txt EXCLUDE)
install(FILES ${package}/completion.bash DESTINATION share/bash-completion/completions RENAME ferrule)
install(FILES deploy/systemd/ferrule.service deploy/systemd/ferrule-forward@.service
        DESTINATION lib/systemd/system)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME ferrule.conf)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Ferrule project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, mosquitto, nats-server")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS gringo)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The services, the ferrule command, and libferrule with its headers.")
include(CPack)
