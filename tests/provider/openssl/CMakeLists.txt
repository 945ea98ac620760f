# These programs need a cluster, so pytest runs them. provider-hosts is all that a HERMES_PROVIDER_BUILD needs.
add_custom_target(provider-hosts DEPENDS hermes-provider)
add_library(provider-host STATIC host.c)
target_link_libraries(provider-host PUBLIC test-support PkgConfig::cmocka OpenSSL::Crypto)
foreach(name agreement elliptic hosting loading rare_calls refusals)
    add_executable(provider_${name} ${name}.c)
    target_link_libraries(provider_${name} PRIVATE provider-host)
    add_dependencies(provider-hosts provider_${name})
endforeach()

add_executable(provider_overreach overreach.c)
target_link_libraries(provider_overreach PRIVATE test-support hermes-client)

add_library(wrong_arithmetic MODULE wrong_arithmetic.c)
target_link_libraries(wrong_arithmetic PRIVATE PkgConfig::gmp)
set_target_properties(wrong_arithmetic PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
