file(GLOB sources CONFIGURE_DEPENDS key_file/*.c engine/*.c driver/*.c all_nodes/*.c)
hermes_library(client SOURCES ${sources} PUBLIC hermes-cluster PRIVATE hermes-dial OpenSSL::Crypto)
target_include_directories(hermes-client PRIVATE .)
