hermes_fuzzer(peerbench SOURCES fuzz_peerbench.c LIBRARIES peerbench-core)
hermes_test(peerbench_history SOURCES test_history.c LIBRARIES peerbench-core)
hermes_test(peerbench_companies SOURCES test_companies.c LIBRARIES peerbench-core)
hermes_test(peerbench_report SOURCES test_report.c LIBRARIES peerbench-core)
