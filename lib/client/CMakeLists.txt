file(GLOB sources CONFIGURE_DEPENDS *.c)
hermes_library(client SOURCES ${sources} PUBLIC hermes-threshold PRIVATE hermes-graphene OpenSSL::Crypto)
