hermes_benchmark(peerbench SOURCES main.c clusters.c encryption.c leakage.c protocol.c LIBRARIES peerbench-core)
target_include_directories(bench_peerbench PRIVATE ${PROJECT_SOURCE_DIR}/paillier)
