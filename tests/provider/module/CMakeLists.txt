add_library(provider-host STATIC host.c)
target_link_libraries(provider-host PUBLIC test-support PkgConfig::cmocka OpenSSL::Crypto)
target_compile_definitions(provider-host PUBLIC MODULE_PATH="$<TARGET_FILE:hermes-module>")
add_dependencies(provider-host hermes-module)

hermes_test(provider_loading SOURCES test_loading.c LIBRARIES provider-host)

# These need a cluster, so pytest runs them.
foreach(name agreement hosting)
    add_executable(provider_${name} ${name}.c)
    target_link_libraries(provider_${name} PRIVATE provider-host)
endforeach()
add_executable(provider_claim_all claim_all.c)
target_link_libraries(provider_claim_all PRIVATE hermes-client)

add_custom_target(provider-tests DEPENDS test_provider_loading provider_agreement provider_hosting provider_claim_all)
