hermes_library(base
    SOURCES address.c buffer.c clock.c file.c reader.c secret.c status.c word.c
    PUBLIC PkgConfig::sodium Threads::Threads)
target_include_directories(hermes-base PUBLIC private)
hermes_install_library(base DESCRIPTION "Errors, buffers and secret memory for the Hermes libraries" REQUIRES libsodium)
