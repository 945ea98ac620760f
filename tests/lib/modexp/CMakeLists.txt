hermes_test(modexp_agreement SOURCES test_agreement.c LIBRARIES hermes-modexp)
hermes_test(modexp_interface SOURCES test_interface.c LIBRARIES hermes-modexp)
add_test(NAME modexp_plain_cpu COMMAND test_modexp_interface plain-cpu)
set_tests_properties(modexp_plain_cpu PROPERTIES ENVIRONMENT GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX2)

# A sanitizer changes the frames that this one inspects.
if(NOT HERMES_SANITIZE)
    hermes_test(modexp_stack SOURCES test_stack.c LIBRARIES hermes-modexp)
endif()

# Run by scripts/constant-time. Their planted leaks take the place of a kernel's functions, so they see private headers.
include(CheckIncludeFile)
check_include_file(valgrind/memcheck.h HAVE_MEMCHECK_H)
add_library(modexp-workload STATIC plants.c workload.c)
target_include_directories(modexp-workload PRIVATE ${PROJECT_SOURCE_DIR}/lib/modexp)
target_link_libraries(modexp-workload PUBLIC hermes-modexp)
if(HAVE_MEMCHECK_H)
    add_executable(ct_modexp ct_modexp.c)
    target_link_libraries(ct_modexp PRIVATE modexp-workload)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_executable(trace_modexp trace_modexp.c)
    target_link_libraries(trace_modexp PRIVATE modexp-workload)
endif()
