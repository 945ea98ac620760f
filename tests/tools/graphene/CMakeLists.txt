hermes_fuzzer(graphene_services SOURCES fuzz_services.c LIBRARIES graphene-tool)

add_library(skip_time MODULE skip_time.c)
set_target_properties(skip_time PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
