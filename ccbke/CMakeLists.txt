hermes_library(ccbke
    SOURCES roster.c
            controller/batch.c controller/controller.c controller/exchange.c controller/member.c controller/rekey.c
            controller/session.c controller/tunnel.c
            net/envelope.c net/relay.c net/sockets.c
            node/association.c node/exchange.c node/node.c
            protocol/merkle.c protocol/messages.c protocol/party.c protocol/schedule.c
    PUBLIC hermes-graphene
    PRIVATE PkgConfig::event)
target_include_directories(hermes-ccbke PRIVATE .)
hermes_install_library(ccbke DESCRIPTION "Batch key exchange: one controller keys many nodes"
                       REQUIRES hermes-graphene libevent_core)

add_executable(ccbke-example examples/greet.c)
target_link_libraries(ccbke-example PRIVATE hermes-ccbke PkgConfig::event)
install(FILES examples/greet.c DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples/ccbke COMPONENT dev)
