hermes_library(modexp
    SOURCES limbs.c modexp.c
    PUBLIC hermes-base PkgConfig::gmp)
hermes_install_library(modexp DESCRIPTION "Constant-time modular exponentiation" REQUIRES hermes-base gmp)
