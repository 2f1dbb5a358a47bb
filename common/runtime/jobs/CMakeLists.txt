pkg_check_modules(seccomp REQUIRED QUIET IMPORTED_TARGET GLOBAL libseccomp)

# A kind of job and its client link `jobs`; a service's main() links `job_service`.
ferrule_library(jobs SOURCES job.c job_client.c queue.c LINK runtime)
ferrule_library(job_service SOURCES child.c job_service.c runner.c sandbox.c worker.c
                LINK jobs runtime_service PkgConfig::seccomp)

if(BUILD_TESTING)
  ferrule_program(test-jobs SOURCES ${PROJECT_SOURCE_DIR}/tests/system/job_probe.c LINK job_service)
endif()
