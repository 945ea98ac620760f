hermes_fuzzer(peerbench SOURCES fuzz_peerbench.c LIBRARIES peerbench-core)
hermes_fuzzer(peerbench_tally SOURCES fuzz_tally.c LIBRARIES peerbench-core paillier-remembered accept-signatures)
target_link_options(fuzz_peerbench_tally PRIVATE
    LINKER:--wrap=link_open,--wrap=graphene_client_call,--wrap=hermes_unix_time)
hermes_test(peerbench_history SOURCES test_history.c LIBRARIES peerbench-core)
hermes_test(peerbench_companies SOURCES test_companies.c LIBRARIES peerbench-core)
hermes_test(peerbench_report SOURCES test_report.c LIBRARIES peerbench-core)
