get_target_property(module_path hermes-provider PATH_FROM_PROGRAMS)
cmake_path(REPLACE_FILENAME module_path hermes-apache.so OUTPUT_VARIABLE loader_path)
target_compile_definitions(hermes PRIVATE MODULE_FROM_PROGRAMS="${module_path}"
                                          APACHE_LOADER_FROM_PROGRAMS="${loader_path}")
target_link_libraries(hermes PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(hermes hermes-provider hermes-apache)
