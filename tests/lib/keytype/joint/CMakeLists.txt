add_library(joint-network STATIC network.c)
target_include_directories(joint-network PUBLIC ${PROJECT_SOURCE_DIR}/lib/keytype)
target_link_libraries(joint-network PUBLIC hermes-keytype test-support PkgConfig::cmocka)

foreach(topic runs faults load)
    hermes_test(joint_${topic} SOURCES test_${topic}.c LIBRARIES joint-network)
endforeach()
hermes_fuzzer(joint_messages SOURCES fuzz_messages.c LIBRARIES joint-network)
