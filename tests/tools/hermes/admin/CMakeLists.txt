hermes_test(admin_folder SOURCES test_folder.c LIBRARIES hermes-admin)
hermes_test(admin_trust SOURCES test_trust.c LIBRARIES hermes-admin)
hermes_fuzzer(admin_folder SOURCES fuzz_folder.c LIBRARIES hermes-admin)

add_library(die_at_poll MODULE die_at_poll.c)
set_target_properties(die_at_poll PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
