hermes_library(cli SOURCES command.c openssl_memory.c process.c report.c PUBLIC hermes-base PRIVATE OpenSSL::Crypto)
