add_library(p256-signers STATIC signers.c)
target_include_directories(p256-signers PUBLIC ${PROJECT_SOURCE_DIR}/lib/keytype ${PROJECT_SOURCE_DIR}/lib/keytype/p256)
target_link_libraries(p256-signers PUBLIC hermes-keytype test-support PkgConfig::cmocka OpenSSL::Crypto)

hermes_test(p256_signing SOURCES test_signing.c LIBRARIES p256-signers)
