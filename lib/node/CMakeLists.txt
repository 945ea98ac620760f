file(GLOB sources CONFIGURE_DEPENDS *.c)
hermes_library(node SOURCES ${sources} PUBLIC hermes-cluster)
