hermes_fuzzer(peerbench SOURCES fuzz_peerbench.c LIBRARIES peerbench-core)
