cmake_minimum_required(VERSION 3.22)
project(hermes VERSION 0.4.0 LANGUAGES C)

option(HERMES_TESTS "Build the tests and benchmarks" ON)
option(HERMES_WERROR "Treat compiler warnings as errors" OFF)
option(HERMES_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)
set(HERMES_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Libraries.cmake)

foreach(folder lib/base lib/cli lib/database lib/modexp lib/keytype lib/cluster lib/node graphene lib/dial
               lib/client ccbke paillier provider sharesd tools/hermes tools/graphene tools/ccbke tools/peerbench docs
               tools/adopt)
    add_subdirectory(${folder})
endforeach()

if(HERMES_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
