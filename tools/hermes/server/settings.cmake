# Where `hermes` finds the rest of its installation, relative to its own folder.
get_target_property(module_path hermes-module PATH_FROM_PROGRAMS)
file(RELATIVE_PATH daemons_path ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_SBINDIR})
target_compile_definitions(hermes PRIVATE MODULE_FROM_PROGRAMS="${module_path}" DAEMONS_FROM_PROGRAMS="${daemons_path}")
target_link_libraries(hermes PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(hermes hermes-module)
