hermes_library(cli SOURCES command.c process.c report.c PUBLIC hermes-base)
