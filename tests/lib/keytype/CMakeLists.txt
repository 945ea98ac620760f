add_subdirectory(rsa)
