file(GLOB sources CONFIGURE_DEPENDS objects/*.c node/*.c rsa/*.c)
hermes_library(threshold SOURCES ${sources} PUBLIC hermes-base hermes-modexp PRIVATE PkgConfig::gmp OpenSSL::Crypto)
