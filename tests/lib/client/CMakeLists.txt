# The engine runs on a simulated network and clock, so that its choices can be tested exactly.
add_library(client-world OBJECT world.c world_driver.c world_runs.c)
target_include_directories(client-world PUBLIC ${PROJECT_SOURCE_DIR}/tests/lib/keytype/rsa
                                               ${PROJECT_SOURCE_DIR}/lib/client)
target_link_libraries(client-world PUBLIC hermes-client hermes-graphene rsa-fixture)
target_link_options(client-world PUBLIC LINKER:--wrap=joint_combine)

foreach(topic key_file choice failures changes load joint all_nodes stalled_sharings)
    hermes_test(client_${topic} SOURCES test_${topic}.c LIBRARIES client-world)
endforeach()
target_link_options(test_client_stalled_sharings PRIVATE LINKER:--wrap=node_reply)

hermes_fuzzer(key_file SOURCES fuzz_key_file.c LIBRARIES hermes-client accept-signatures)
target_include_directories(fuzz_key_file PRIVATE ${PROJECT_SOURCE_DIR}/lib/client)

add_executable(keep_signing keep_signing.c)
target_link_libraries(keep_signing PRIVATE hermes-client Threads::Threads)

hermes_test(client_hand_over SOURCES test_hand_over.c world.c LIBRARIES hermes-client hermes-graphene rsa-fixture)
target_include_directories(test_client_hand_over PRIVATE ${PROJECT_SOURCE_DIR}/tests/lib/keytype/rsa
                                                         ${PROJECT_SOURCE_DIR}/lib/client)
