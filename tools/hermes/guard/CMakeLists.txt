add_executable(postfix-guard main.c policy.c watch.c ../server/handshake.c)
target_include_directories(postfix-guard PRIVATE ..)
target_link_libraries(postfix-guard PRIVATE hermes-cli hermes-cluster OpenSSL::Crypto Threads::Threads)
install(TARGETS postfix-guard DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/hermes COMPONENT provider)

# It lies at the same place relative to `hermes` in the build folder as in an installation.
file(RELATIVE_PATH folder_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/hermes)
cmake_path(SET build_folder NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${folder_from_programs})
set_target_properties(postfix-guard PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${build_folder})
target_compile_definitions(hermes PRIVATE GUARD_FROM_PROGRAMS="${folder_from_programs}/postfix-guard")
add_dependencies(hermes postfix-guard)
