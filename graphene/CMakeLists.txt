file(GLOB sources CONFIGURE_DEPENDS *.c client/*.c crypto/*.c event/*.c keys/*.c server/*.c trust/*.c wire/*.c)
hermes_library(graphene SOURCES ${sources} PUBLIC hermes-base PRIVATE hermes-modexp OpenSSL::Crypto PkgConfig::event)
target_include_directories(hermes-graphene PRIVATE .)
hermes_install_library(graphene DESCRIPTION "Mutually authenticated requests and responses"
                       REQUIRES hermes-base hermes-modexp libcrypto libevent_core)

# No installed header declares these functions of hermes-base, so its shared library hides them. They keep no state.
target_sources(hermes-graphene-shared PRIVATE $<FILTER:$<TARGET_OBJECTS:hermes-base>,INCLUDE,/word[.]c>)

install(FILES examples/call.py examples/enrolled.c examples/hello.c
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples/graphene COMPONENT dev)
