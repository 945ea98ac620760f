include_directories(${PROJECT_SOURCE_DIR}/graphene)

hermes_test(graphene_sockets SOURCES test_sockets.c LIBRARIES hermes-graphene PkgConfig::event)

add_library(graphene-world STATIC world.c)
target_link_libraries(graphene-world PUBLIC hermes-graphene test-support PkgConfig::cmocka)
foreach(topic delivery floods policies trust)
    hermes_test(graphene_${topic} SOURCES test_${topic}.c LIBRARIES graphene-world OpenSSL::Crypto)
endforeach()
hermes_test(graphene_suspension SOURCES test_suspension.c LIBRARIES graphene-world OpenSSL::Crypto)
target_link_options(test_graphene_suspension PRIVATE LINKER:--wrap=clock_gettime)
hermes_test(graphene_front_end SOURCES test_front_end.c LIBRARIES hermes-graphene PkgConfig::event)

add_executable(noise_transcript noise_transcript.c)
target_link_libraries(noise_transcript PRIVATE hermes-graphene)

add_executable(graphene_example ${PROJECT_SOURCE_DIR}/graphene/examples/hello.c)
target_link_libraries(graphene_example PRIVATE hermes-graphene PkgConfig::event)
add_test(NAME graphene_example COMMAND graphene_example)

add_executable(graphene_enrolled ${PROJECT_SOURCE_DIR}/graphene/examples/enrolled.c)
target_link_libraries(graphene_enrolled PRIVATE hermes-graphene)

hermes_fuzzer(graphene SOURCES fuzz_graphene.c LIBRARIES graphene-world)
