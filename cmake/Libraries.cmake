# The libraries that other projects use. docs/libraries.md is their manual.
include(CMakePackageConfigHelpers)

# Callers allocate structures that grow from one series of releases to the next, so each series has its own sonames.
set(HERMES_SERIES ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The linker prefers a shared library to an archive beside it, so this folder has links to the archives alone.
set(HERMES_STATIC_FOLDER hermes-static)

# hermes-NAME-shared: the archive's own objects, of which only the names in the folder's exports.txt are visible.
function(hermes_shared_library name)
    set(shared hermes-${name}-shared)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS exports.txt)
    file(STRINGS exports.txt exports)
    file(CONFIGURE OUTPUT ${script} CONTENT "HERMES_${HERMES_SERIES} { global: ${exports}; local: *; };\n")

    # Nobody replaces these functions, so their own files may still inline them.
    target_compile_options(hermes-${name} PRIVATE -fno-semantic-interposition)

    # Each links to the shared libraries below it, so that a process has one error message and one pool of secrets.
    get_target_property(needed hermes-${name} LINK_LIBRARIES)
    list(TRANSFORM needed APPEND -shared REGEX ^hermes-)
    add_library(${shared} SHARED $<TARGET_OBJECTS:hermes-${name}>)
    target_link_libraries(${shared} PUBLIC ${needed})

    # nodelete: that pool is never unmapped, so each load after an unload would leak one.
    target_link_options(${shared} PRIVATE LINKER:-z,nodelete,--version-script=${script})
    if(NOT HERMES_SANITIZE AND NOT HERMES_FUZZ) # clang leaves their runtimes to the program
        target_link_options(${shared} PRIVATE LINKER:-z,defs)
    endif()
    set_target_properties(${shared} PROPERTIES
        OUTPUT_NAME hermes-${name}
        VERSION ${PROJECT_VERSION}
        SOVERSION ${HERMES_SERIES}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/shared
        LINK_DEPENDS ${script}
        INSTALL_RPATH $ORIGIN
        BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# MODULE.pc, which finds its prefix from where it lies and takes libhermes-NAME from the folder.
function(hermes_install_pc module name folder description requires)
    list(JOIN requires ", " requires)
    file(RELATIVE_PATH pc_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
    configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in ${module}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${module}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT dev)
endfunction()

# hermes_install_library(NAME DESCRIPTION text REQUIRES pkg-config names)
# Installs the headers, the archive with hermes-NAME.pc, and the shared library with hermes-NAME-shared.pc.
function(hermes_install_library name)
    cmake_parse_arguments(arg "" "DESCRIPTION" "REQUIRES" ${ARGN})
    install(DIRECTORY include/ TYPE INCLUDE COMPONENT dev)

    set(link ${CMAKE_CURRENT_BINARY_DIR}/${HERMES_STATIC_FOLDER}/libhermes-${name}.a)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${HERMES_STATIC_FOLDER})
    file(CREATE_LINK ../libhermes-${name}.a ${link} SYMBOLIC)
    install(TARGETS hermes-${name} ARCHIVE COMPONENT dev)
    install(FILES ${link} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${HERMES_STATIC_FOLDER} COMPONENT dev)
    hermes_install_pc(hermes-${name} ${name} /${HERMES_STATIC_FOLDER} "${arg_DESCRIPTION}" "${arg_REQUIRES}")

    hermes_shared_library(${name})
    install(TARGETS hermes-${name}-shared LIBRARY COMPONENT libraries NAMELINK_COMPONENT dev)
    list(TRANSFORM arg_REQUIRES APPEND -shared REGEX ^hermes-)
    hermes_install_pc(hermes-${name}-shared ${name} "" "${arg_DESCRIPTION}" "${arg_REQUIRES}")
endfunction()

write_basic_package_version_file(HermesConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/HermesConfig.cmake ${PROJECT_BINARY_DIR}/HermesConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Hermes COMPONENT dev)
