add_subdirectory(client)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/module/CMakeLists.txt)
    add_subdirectory(module)
endif()
