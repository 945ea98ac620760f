add_subdirectory(openssl)
add_subdirectory(apache)
