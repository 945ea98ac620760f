hermes_benchmark(modexp SOURCES main.c LIBRARIES hermes-modexp OpenSSL::Crypto)
