hermes_fuzzer(graphene_services SOURCES fuzz_services.c LIBRARIES graphene-tool)
