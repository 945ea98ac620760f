# These programs need a cluster, so pytest runs them.
add_library(pkcs11-host STATIC token_host.c)
target_include_directories(pkcs11-host PUBLIC ../openssl)
target_link_libraries(pkcs11-host PUBLIC provider-host hermes-cryptoki Threads::Threads)
foreach(name conformance hosting results)
    add_executable(pkcs11_${name} ${name}.c)
    target_link_libraries(pkcs11_${name} PRIVATE pkcs11-host)
    add_dependencies(pkcs11_${name} hermes-pkcs11)
    add_dependencies(provider-hosts pkcs11_${name})
endforeach()

add_executable(pkcs11_labels labels.c)
target_link_libraries(pkcs11_labels PRIVATE hermes-cryptoki)

hermes_fuzzer(certificates SOURCES fuzz_certificates.c ${PROJECT_SOURCE_DIR}/provider/pkcs11/certificate.c
              LIBRARIES PkgConfig::sodium)
target_include_directories(fuzz_certificates PRIVATE ${PROJECT_SOURCE_DIR}/provider/pkcs11)
