hermes_benchmark(graphene SOURCES crowd.c exchange.c graphene_pair.c main.c primitives.c tls_pair.c
                 LIBRARIES hermes-graphene OpenSSL::SSL PkgConfig::event)
target_include_directories(bench_graphene PRIVATE ${PROJECT_SOURCE_DIR}/graphene)
