hermes_benchmark(sign SOURCES sign.c LIBRARIES OpenSSL::Crypto)
hermes_benchmark(phases SOURCES phases.c LIBRARIES hermes-client Threads::Threads)
