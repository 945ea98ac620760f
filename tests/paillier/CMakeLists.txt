add_library(paillier-society STATIC society.c)
target_include_directories(paillier-society PUBLIC . ${PROJECT_SOURCE_DIR}/paillier)
target_link_libraries(paillier-society PUBLIC hermes-paillier test-support PkgConfig::cmocka)

foreach(name encryption threshold compare groups formats statistics dishonest_provider tally)
    hermes_test(paillier_${name} SOURCES test_${name}.c LIBRARIES paillier-society)
endforeach()
# The longest tests start first, so that no core waits for them at the end.
set_tests_properties(paillier_statistics paillier_dishonest_provider PROPERTIES COST 100)

add_library(paillier-remembered OBJECT remembered.c)
target_link_libraries(paillier-remembered PUBLIC paillier-society)
target_link_options(paillier-remembered PUBLIC
    LINKER:--wrap=hermes_modexp_batch,--wrap=hermes_modexp_product_var,--wrap=paillier_primes_generate)

hermes_fuzzer(paillier_messages SOURCES fuzz_messages.c LIBRARIES paillier-remembered accept-signatures)
hermes_fuzzer(paillier_stored SOURCES fuzz_stored.c LIBRARIES paillier-society)

# test_interoperability.py builds this against the installed library; the target is for the linter.
add_executable(paillier_calculator EXCLUDE_FROM_ALL calculator.c)
target_link_libraries(paillier_calculator PRIVATE hermes-paillier)
