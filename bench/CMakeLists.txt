add_library(bench-support INTERFACE)
target_include_directories(bench-support INTERFACE support)
target_link_libraries(bench-support INTERFACE hermes-cli)

# hermes_benchmark(NAME SOURCES ... LIBRARIES ...)
# The program bench_NAME, which a suite in suites/ builds and runs.
function(hermes_benchmark name)
    cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
    add_executable(bench_${name} ${arg_SOURCES})
    target_link_libraries(bench_${name} PRIVATE bench-support ${arg_LIBRARIES})
endfunction()

file(GLOB programs CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(program ${programs})
    get_filename_component(folder ${program} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
