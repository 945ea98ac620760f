add_subdirectory(openssl)
add_subdirectory(nginx)
add_subdirectory(apache)
