add_subdirectory(rsa)
add_subdirectory(p256)
