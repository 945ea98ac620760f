hermes_test(objects SOURCES test_objects.c LIBRARIES hermes-node)

add_library(objects-fixture STATIC cluster.c)
target_include_directories(objects-fixture PUBLIC ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(objects-fixture PUBLIC rsa-fixture hermes-node)
hermes_test(certificates SOURCES test_certificates.c LIBRARIES objects-fixture)
hermes_test(cluster_messages SOURCES test_messages.c LIBRARIES objects-fixture)

# Every signature is accepted, or the fuzzer would never get past the first.
hermes_fuzzer(cluster_messages SOURCES fuzz_messages.c LIBRARIES hermes-node)
target_include_directories(fuzz_cluster_messages PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(fuzz_cluster_messages PRIVATE accept-signatures)
