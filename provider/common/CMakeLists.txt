add_library(hermes-front-end STATIC decryption.c log.c message.c signing.c)
target_include_directories(hermes-front-end PUBLIC .)
target_link_libraries(hermes-front-end PUBLIC hermes-client OpenSSL::Crypto)

# hermes_front_end(TARGET FILE-NAME FOLDER COMPONENT)
# Makes a module that exports what its exports.map lists, and installs it in that folder under the libraries.
function(hermes_front_end target name folder component)
    target_link_libraries(${target} PRIVATE hermes-front-end)

    # nodelete: the pool of secret memory is never unmapped, so each load after an unload would leak one.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    if(NOT HERMES_SANITIZE) # clang leaves a sanitizer's runtime to the program
        target_link_options(${target} PRIVATE LINKER:-z,defs)
    endif()

    # The module lies at the same place relative to `hermes` in the build folder as in an installation.
    file(RELATIVE_PATH folder_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/${folder})
    cmake_path(SET build_folder NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${folder_from_programs})
    set_target_properties(${target} PROPERTIES
        PREFIX ""
        OUTPUT_NAME ${name}
        LIBRARY_OUTPUT_DIRECTORY ${build_folder}
        LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
        PATH_FROM_PROGRAMS ${folder_from_programs}/${name}.so)
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder} COMPONENT ${component})
endfunction()
