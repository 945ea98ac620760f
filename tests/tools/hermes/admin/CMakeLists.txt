hermes_test(admin_clients SOURCES test_clients.c LIBRARIES hermes-admin)
hermes_test(admin_folder SOURCES test_folder.c LIBRARIES hermes-admin)
hermes_test(admin_trust SOURCES test_trust.c LIBRARIES hermes-admin)
hermes_fuzzer(admin_folder SOURCES fuzz_folder.c LIBRARIES hermes-admin)

add_library(admin_mishaps MODULE mishaps.c)
add_library(quick_hashing MODULE quick_hashing.c)
target_link_libraries(quick_hashing PRIVATE PkgConfig::sodium OpenSSL::Crypto)
set_target_properties(admin_mishaps quick_hashing PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
