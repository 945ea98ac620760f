foreach(topic addresses capacity config freshness keyring lanes queue samples sink usage)
    hermes_test(sharesd_${topic} SOURCES test_${topic}.c LIBRARIES sharesd-core)
endforeach()
target_link_options(test_sharesd_sink PRIVATE LINKER:--wrap=hermes_now_ms)
target_link_options(test_sharesd_usage PRIVATE LINKER:--wrap=audit)
hermes_test(sharesd_store SOURCES test_store.c LIBRARIES sharesd-core)
target_link_options(test_sharesd_store PRIVATE LINKER:--wrap=hermes_file_write_all)

hermes_fuzzer(sharesd_addresses SOURCES fuzz_addresses.c LIBRARIES sharesd-core)
hermes_fuzzer(sharesd_config SOURCES fuzz_config.c LIBRARIES sharesd-core)
hermes_fuzzer(sharesd_copy SOURCES fuzz_copy.c LIBRARIES sharesd-core)

# For the end-to-end tests: a client that talks to one node as it is told.
add_executable(ask_node ask_node.c)
target_link_libraries(ask_node PRIVATE hermes-cli hermes-client hermes-graphene PkgConfig::event PkgConfig::jansson)

add_library(sharesd_faults MODULE faults.c)
add_library(bind_source MODULE bind_source.c)
add_library(record_secrets MODULE record_secrets.c)
target_link_libraries(record_secrets PRIVATE PkgConfig::sodium ${CMAKE_DL_LIBS})
set_target_properties(sharesd_faults bind_source record_secrets
    PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(wrong_dealer wrong_dealer.c ${PROJECT_SOURCE_DIR}/sharesd/main.c)
target_link_libraries(wrong_dealer PRIVATE sharesd-core)
target_link_options(wrong_dealer PRIVATE LINKER:--wrap=share_deal LINKER:--wrap=opening_write)

add_executable(wrong_signer wrong_signer.c ${PROJECT_SOURCE_DIR}/sharesd/main.c)
target_include_directories(wrong_signer PRIVATE ${PROJECT_SOURCE_DIR}/lib/keytype)
target_link_libraries(wrong_signer PRIVATE sharesd-core)
target_link_options(wrong_signer PRIVATE
    LINKER:--wrap=pairing_confirm,--wrap=pairing_accept,--wrap=run_open,--wrap=clocks_read)
