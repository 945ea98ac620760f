# The client's view of time and of the channel is replaced, so that its choices can be tested exactly.
add_library(client-world OBJECT world.c world_channel.c)
target_include_directories(client-world PUBLIC ${PROJECT_SOURCE_DIR}/tests/lib/threshold/rsa ${PROJECT_SOURCE_DIR}/lib/client
                           $<TARGET_PROPERTY:hermes-graphene,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(client-world PUBLIC hermes-client rsa-fixture)
target_link_options(client-world PUBLIC LINKER:--wrap=hermes_now_us,--wrap=hermes_now_ms,--wrap=ppoll)

foreach(topic key_file choice failures changes survey stalled_sharings)
    hermes_test(client_${topic} SOURCES test_${topic}.c LIBRARIES client-world)
endforeach()
target_link_options(test_client_stalled_sharings PRIVATE LINKER:--wrap=node_reply)

hermes_fuzzer(key_file SOURCES fuzz_key_file.c LIBRARIES hermes-client accept-signatures)
target_include_directories(fuzz_key_file PRIVATE ${PROJECT_SOURCE_DIR}/lib/client)

add_executable(keep_signing keep_signing.c)
target_link_libraries(keep_signing PRIVATE hermes-client Threads::Threads)
