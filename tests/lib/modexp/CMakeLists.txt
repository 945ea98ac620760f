hermes_test(modexp_agreement SOURCES test_agreement.c LIBRARIES hermes-modexp)
hermes_test(modexp_interface SOURCES test_interface.c LIBRARIES hermes-modexp)
add_test(NAME modexp_plain_cpu COMMAND test_modexp_interface plain-cpu)
set_tests_properties(modexp_plain_cpu PROPERTIES ENVIRONMENT GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX2)

# A sanitizer changes the frames that this one inspects.
if(NOT HERMES_SANITIZE)
    hermes_test(modexp_stack SOURCES test_stack.c LIBRARIES hermes-modexp)
endif()
