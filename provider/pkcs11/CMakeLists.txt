# What the `hermes` command, the tests and the benchmark share with the module.
add_library(hermes-cryptoki STATIC caller.c names.c)
target_include_directories(hermes-cryptoki PUBLIC include)
target_include_directories(hermes-cryptoki SYSTEM PUBLIC ${p11_kit_INCLUDE_DIRS})
target_link_libraries(hermes-cryptoki PUBLIC hermes-base ${CMAKE_DL_LIBS})

add_library(hermes-pkcs11 MODULE certificate.c inventory.c mechanism.c module.c objects.c private_half.c public_half.c refusals.c
                                 session.c task.c)
target_link_libraries(hermes-pkcs11 PRIVATE hermes-cryptoki Threads::Threads)
hermes_front_end(hermes-pkcs11 hermes-pkcs11 pkcs11 pkcs11)
target_compile_definitions(hermes-pkcs11 PRIVATE RELEASE_MAJOR=${PROJECT_VERSION_MAJOR} RELEASE_MINOR=${PROJECT_VERSION_MINOR})
