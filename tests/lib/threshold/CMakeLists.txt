add_library(accept-signatures OBJECT accept_signatures.c)
target_link_options(accept-signatures PUBLIC LINKER:--wrap=crypto_sign_verify_detached)

add_subdirectory(node)
add_subdirectory(objects)
add_subdirectory(rsa)
