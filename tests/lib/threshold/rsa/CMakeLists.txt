add_library(rsa-fixture STATIC fixture_keys.c fixture_sharings.c)
target_link_libraries(rsa-fixture PUBLIC hermes-threshold test-support PkgConfig::cmocka PkgConfig::gmp OpenSSL::Crypto)

foreach(topic sharing signatures)
    hermes_test(rsa_${topic} SOURCES test_${topic}.c LIBRARIES rsa-fixture)
endforeach()
