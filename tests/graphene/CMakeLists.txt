hermes_test(graphene_sockets SOURCES test_sockets.c LIBRARIES hermes-graphene PkgConfig::event)
