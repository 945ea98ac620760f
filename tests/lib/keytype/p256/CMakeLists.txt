add_library(p256-signers STATIC signers.c)
target_include_directories(p256-signers PUBLIC ${PROJECT_SOURCE_DIR}/lib/keytype ${PROJECT_SOURCE_DIR}/lib/keytype/p256)
target_link_libraries(p256-signers PUBLIC hermes-keytype test-support PkgConfig::cmocka OpenSSL::Crypto)

foreach(topic arithmetic pairing signing deviations)
    hermes_test(p256_${topic} SOURCES test_${topic}.c LIBRARIES p256-signers PkgConfig::gmp)
endforeach()
target_link_options(test_p256_deviations PRIVATE LINKER:--wrap=multiplication_send,--wrap=derive_expansion)
hermes_test(p256_openssl SOURCES test_openssl.c LIBRARIES p256-signers hermes-cli)
target_link_options(test_p256_openssl PRIVATE LINKER:--wrap=BN_bin2bn,--wrap=free)
hermes_fuzzer(signers SOURCES fuzz_signers.c LIBRARIES p256-signers)

# A sanitizer enlarges the frames, and moves some off the stack.
if(NOT HERMES_SANITIZE)
    hermes_test(p256_footprint SOURCES test_footprint.c LIBRARIES p256-signers)
endif()

# Run by scripts/constant-time.
if(HAVE_MEMCHECK_H)
    add_executable(ct_signers ct_signers.c)
    target_link_libraries(ct_signers PRIVATE p256-signers)
    foreach(function point_multiply_base point_multiply point_add crypto_scalarmult_ristretto255_base
                     crypto_scalarmult_ristretto255 crypto_core_ristretto255_sub)
        target_link_options(ct_signers PRIVATE LINKER:--wrap=${function})
    endforeach()
endif()
