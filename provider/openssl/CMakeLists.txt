add_library(hermes-provider MODULE async.c cipher.c decoder.c ec_refusals.c encoder.c keymgmt.c legacy.c log.c provider.c
                                   provider_key.c remote.c signature.c signature_scheme.c ../common/signing.c)
target_include_directories(hermes-provider PRIVATE ../common)
target_link_libraries(hermes-provider PRIVATE hermes-client OpenSSL::Crypto)

# nodelete: the pool of secret memory is never unmapped, so each load after an unload would leak one.
target_link_options(hermes-provider PRIVATE LINKER:-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT HERMES_SANITIZE) # clang leaves a sanitizer's runtime to the program
    target_link_options(hermes-provider PRIVATE LINKER:-z,defs)
endif()

# The module lies at the same place relative to `hermes` in the build folder as in an installation.
file(RELATIVE_PATH folder_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/ossl-modules)
cmake_path(SET build_folder NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${folder_from_programs})
set_target_properties(hermes-provider PROPERTIES
    PREFIX ""
    OUTPUT_NAME hermes
    LIBRARY_OUTPUT_DIRECTORY ${build_folder}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    PATH_FROM_PROGRAMS ${folder_from_programs}/hermes.so)
install(TARGETS hermes-provider LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/ossl-modules COMPONENT provider)
