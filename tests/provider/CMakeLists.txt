add_subdirectory(openssl)
add_subdirectory(pkcs11)
