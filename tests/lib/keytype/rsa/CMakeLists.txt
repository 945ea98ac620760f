add_library(rsa-fixture STATIC fixture_keys.c fixture_sharings.c)
target_link_libraries(rsa-fixture PUBLIC hermes-keytype test-support PkgConfig::cmocka PkgConfig::gmp OpenSSL::Crypto)

foreach(topic sharing commitments proofs bad_sharings probing_dealer combiner signatures key_exchanges)
    hermes_test(rsa_${topic} SOURCES test_${topic}.c LIBRARIES rsa-fixture)
endforeach()
hermes_test(rsa_decryption SOURCES test_decryption.c LIBRARIES rsa-fixture PkgConfig::jansson)
hermes_fuzzer(operation SOURCES fuzz_operation.c LIBRARIES hermes-keytype)

# A sanitizer enlarges the frames that this one measures.
if(NOT HERMES_SANITIZE)
    hermes_test(rsa_footprint SOURCES test_footprint.c LIBRARIES rsa-fixture)
endif()

# Run by scripts/constant-time.
include(CheckIncludeFile)
check_include_file(valgrind/memcheck.h HAVE_MEMCHECK_H)
if(HAVE_MEMCHECK_H)
    add_executable(ct_rsa ct_rsa.c)
    target_include_directories(ct_rsa PRIVATE ${PROJECT_SOURCE_DIR}/lib/keytype)
    target_link_libraries(ct_rsa PRIVATE rsa-fixture)
endif()
