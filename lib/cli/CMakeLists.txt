hermes_library(cli SOURCES command.c report.c PUBLIC hermes-base)
