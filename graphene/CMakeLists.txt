hermes_library(graphene SOURCES policy.c PUBLIC hermes-base)
