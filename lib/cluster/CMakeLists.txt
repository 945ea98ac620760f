file(GLOB sources CONFIGURE_DEPENDS *.c)
hermes_library(cluster SOURCES ${sources} PUBLIC hermes-keytype)
