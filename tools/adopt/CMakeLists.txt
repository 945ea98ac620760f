set(folder ${CMAKE_INSTALL_LIBEXECDIR}/hermes)
install(PROGRAMS adopt DESTINATION ${folder} COMPONENT admin)
install(DIRECTORY hermes_adopt DESTINATION ${folder} COMPONENT admin
        FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE PATTERN server EXCLUDE)
install(PROGRAMS adopt-server DESTINATION ${folder} COMPONENT provider)
install(DIRECTORY hermes_adopt/server DESTINATION ${folder}/hermes_adopt COMPONENT provider
        FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)

# It lies at the same place relative to `hermes` in the build folder as in an installation.
file(RELATIVE_PATH from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/hermes)
cmake_path(SET build_folder NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${from_programs})
file(MAKE_DIRECTORY ${build_folder})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/adopt ${build_folder}/adopt SYMBOLIC)
target_compile_definitions(hermes PRIVATE ADOPT_FROM_PROGRAMS="${from_programs}/adopt")
