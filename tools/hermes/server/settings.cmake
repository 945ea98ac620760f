get_target_property(module_path hermes-provider PATH_FROM_PROGRAMS)
cmake_path(REPLACE_FILENAME module_path hermes-apache.so OUTPUT_VARIABLE loader_path)
get_target_property(pkcs11_path hermes-pkcs11 PATH_FROM_PROGRAMS)
target_compile_definitions(hermes PRIVATE MODULE_FROM_PROGRAMS="${module_path}" PKCS11_FROM_PROGRAMS="${pkcs11_path}"
                                          APACHE_LOADER_FROM_PROGRAMS="${loader_path}")
target_link_libraries(hermes PRIVATE hermes-cryptoki ${CMAKE_DL_LIBS})
add_dependencies(hermes hermes-provider hermes-apache hermes-pkcs11)
