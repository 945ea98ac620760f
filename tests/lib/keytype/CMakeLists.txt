add_subdirectory(rsa)
add_subdirectory(p256)
add_subdirectory(joint)

hermes_test(key_types SOURCES test_types.c LIBRARIES hermes-keytype OpenSSL::Crypto)
hermes_test(p256_sharing SOURCES p256/test_sharing.c LIBRARIES hermes-keytype OpenSSL::Crypto)
target_include_directories(test_p256_sharing PRIVATE ${PROJECT_SOURCE_DIR}/lib/keytype)

# Run by scripts/constant-time.
if(HAVE_MEMCHECK_H)
    add_executable(ct_p256_sharing p256/ct_sharing.c)
    target_include_directories(ct_p256_sharing PRIVATE ${PROJECT_SOURCE_DIR}/lib/keytype)
    target_link_libraries(ct_p256_sharing PRIVATE hermes-keytype test-support PkgConfig::cmocka)
    target_link_options(ct_p256_sharing PRIVATE LINKER:--wrap=point_multiply_base)
endif()
