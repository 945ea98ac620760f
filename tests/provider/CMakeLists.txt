add_subdirectory(openssl)
