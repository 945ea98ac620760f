add_library(test-support INTERFACE)
target_include_directories(test-support INTERFACE support)
target_compile_definitions(test-support INTERFACE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test-support INTERFACE hermes-base)

add_library(fuzz-replay STATIC support/fuzz_replay.c)
target_link_libraries(fuzz-replay PRIVATE test-support)

add_library(accept-signatures OBJECT support/accept_signatures.c)
target_link_options(accept-signatures PUBLIC LINKER:--wrap=crypto_sign_verify_detached)

# The folders here mirror the source folders, and each that has C tests has a CMakeLists.txt.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt lib/*/CMakeLists.txt tools/*/CMakeLists.txt)
foreach(suite ${suites})
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
