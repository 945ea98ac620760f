add_library(ccbke-world STATIC world.c wires.c)
target_include_directories(ccbke-world PUBLIC . ${PROJECT_SOURCE_DIR}/ccbke)
target_link_libraries(ccbke-world PUBLIC hermes-ccbke test-support PkgConfig::cmocka)

foreach(name exchange attacks floods recovery rekey relay roster sessions)
    hermes_test(ccbke_${name} SOURCES test_${name}.c LIBRARIES ccbke-world)
endforeach()
target_link_options(test_ccbke_recovery PRIVATE LINKER:--wrap=graphene_dh_free)
target_link_options(test_ccbke_rekey PRIVATE LINKER:--wrap=graphene_uptime_ms)

hermes_fuzzer(ccbke SOURCES fuzz_ccbke.c LIBRARIES ccbke-world ccbke-program)
