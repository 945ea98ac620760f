hermes_library(database SOURCES database.c PUBLIC hermes-base PkgConfig::sqlite)
