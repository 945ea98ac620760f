get_target_property(module_path hermes-provider PATH_FROM_PROGRAMS)
target_compile_definitions(hermes PRIVATE MODULE_FROM_PROGRAMS="${module_path}")
target_link_libraries(hermes PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(hermes hermes-provider)
