if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/rsa/CMakeLists.txt)
    add_subdirectory(rsa)
endif()
