# The device library for Cortex-M0+, in two builds; an emulated board for each; and each as an
# Arduino library. `deploy/quickstart.sh firmware` unpacks the two libraries' sources and runs this.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(PROCESSOR -mcpu=cortex-m0plus -mthumb CACHE STRING "The compiler's flags for the processor")
project(ferrule_firmware LANGUAGES C)

set(BEARSSL_SOURCE ${PROJECT_BINARY_DIR}/sources/bearssl CACHE PATH "BearSSL 0.6")
set(SODIUM_SOURCE ${PROJECT_BINARY_DIR}/sources/libsodium CACHE PATH "libsodium 1.0.18")
set(sdk ${PROJECT_SOURCE_DIR}/../common/sdk)
set(sodium ${SODIUM_SOURCE}/src/libsodium)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(${PROCESSOR} --specs=nano.specs -Os -g -fconserve-stack
                    -ffunction-sections -fdata-sections)
add_link_options(${PROCESSOR} --specs=nano.specs -nostartfiles LINKER:--gc-sections)

function(sources_in variable folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  list(TRANSFORM ARGN APPEND .c)
  set(${variable} ${ARGN} PARENT_SCOPE)
endfunction()

sources_in(files ${BEARSSL_SOURCE}/src aead/gcm codec/dec32be codec/enc32be hash/ghash_ctmul32
           hash/sha2small kdf/hkdf mac/hmac symcipher/aes_ct symcipher/aes_ct_ctr
           symcipher/aes_ct_enc)
add_library(bearssl STATIC ${files})
target_include_directories(bearssl SYSTEM PUBLIC ${BEARSSL_SOURCE}/inc PRIVATE ${BEARSSL_SOURCE}/src)

sources_in(files ${sodium} crypto_core/ed25519/ref10/ed25519_ref10
           crypto_hash/sha512/cp/hash_sha512_cp crypto_scalarmult/crypto_scalarmult
           crypto_scalarmult/curve25519/ref10/x25519_ref10
           crypto_scalarmult/curve25519/scalarmult_curve25519 crypto_sign/crypto_sign
           crypto_sign/ed25519/ref10/keypair crypto_sign/ed25519/ref10/open
           crypto_sign/ed25519/ref10/sign crypto_verify/sodium/verify sodium/utils)
add_library(sodium STATIC ${files})
target_compile_definitions(sodium PRIVATE CONFIGURED)
target_include_directories(sodium SYSTEM PUBLIC ${sodium}/include PRIVATE ${sodium}/include/sodium)

add_library(ours INTERFACE)
target_include_directories(ours INTERFACE ${PROJECT_SOURCE_DIR}/.. ${sdk}/include)
target_compile_options(ours INTERFACE -Wall -Wextra -Wno-unused-parameter -Wshadow -Wvla -Werror)

file(GLOB portable CONFIGURE_DEPENDS ${sdk}/core/*.c ${sdk}/mqttsn/*.c ${sdk}/device/*.c)

# The library is one object, which shows only these names, so that it cannot clash with a board's
# own BearSSL or MQTT.
set(exported ferrule_device_start ferrule_device_poll ferrule_device_publish ferrule_device_sleep
             ferrule_device_wake ferrule_device_time ferrule_device_explain ferrule_device_mqtt
             ferrule_device_mqtt_sn ferrule_reason_name ferrule_reason_text)
list(TRANSFORM exported PREPEND --undefined= OUTPUT_VARIABLE roots)
list(TRANSFORM exported PREPEND --keep-global-symbol= OUTPUT_VARIABLE kept)

# After its source of curves come the names that a build defines, for itself and in its headers.
function(firmware_build name ram_bytes curves)
  set(folder ${PROJECT_BINARY_DIR}/${name}/Ferrule)
  set(archive ${folder}/src/cortex-m0plus/libFerrule.a)
  add_library(${name} OBJECT ${portable} crypto.c ${curves})
  target_compile_definitions(${name} PRIVATE MQTTSN_RECENT=8 ${ARGN})
  target_link_libraries(${name} PRIVATE ours bearssl sodium)
  file(COPY arduino/ DESTINATION ${folder})
  foreach(header error message)
    configure_file(${sdk}/include/ferrule/${header}.h ${folder}/src/ferrule/${header}.h COPYONLY)
  endforeach()
  list(TRANSFORM ARGN REPLACE "(.+)" "#define \\1\n" OUTPUT_VARIABLE definitions)
  file(READ ${sdk}/include/ferrule/device.h header)
  file(CONFIGURE OUTPUT ${folder}/src/ferrule/device.h CONTENT "@definitions@@header@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sdk}/include/ferrule/device.h)
  configure_file(${BEARSSL_SOURCE}/LICENSE.txt ${folder}/LICENSE-BearSSL.txt COPYONLY)
  configure_file(${SODIUM_SOURCE}/LICENSE ${folder}/LICENSE-libsodium.txt COPYONLY)
  file(MAKE_DIRECTORY ${folder}/src/cortex-m0plus)
  add_custom_command(
    OUTPUT ${archive}
    COMMAND ${CMAKE_LINKER} -r --gc-sections --unique ${roots} -o ${name}.o
            $<TARGET_OBJECTS:${name}> $<TARGET_FILE:sodium> $<TARGET_FILE:bearssl>
    COMMAND ${CMAKE_OBJCOPY} --strip-unneeded ${kept} ${name}.o
    COMMAND ${CMAKE_AR} rcs ${archive} ${name}.o
    DEPENDS ${name} sodium bearssl $<TARGET_OBJECTS:${name}>
    COMMAND_EXPAND_LISTS)

  set(layout ${PROJECT_SOURCE_DIR}/emulated/microbit.ld)
  add_executable(${name}.elf emulated/board.c emulated/main.c ${archive})
  target_include_directories(${name}.elf BEFORE PRIVATE ${folder}/src)
  target_link_libraries(${name}.elf PRIVATE ours ${archive})
  target_link_options(${name}.elf PRIVATE LINKER:--defsym=ram_bytes=${ram_bytes} -T ${layout})
  set_target_properties(${name}.elf PROPERTIES LINK_DEPENDS ${layout})
endfunction()

firmware_build(shared-secret 8192 no_curves.c FERRULE_DEVICE_NO_SIGNATURES)
firmware_build(signed 16384 ${sdk}/crypto/asymmetric.c)
