file(GLOB sources CONFIGURE_DEPENDS *.c joint/*.c rsa/*.c p256/*.c)
hermes_library(keytype SOURCES ${sources} PUBLIC hermes-base hermes-modexp PRIVATE PkgConfig::gmp OpenSSL::Crypto)
target_include_directories(hermes-keytype PRIVATE .)
