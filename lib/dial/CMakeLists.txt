hermes_library(dial SOURCES dial.c PUBLIC hermes-cluster hermes-graphene)
