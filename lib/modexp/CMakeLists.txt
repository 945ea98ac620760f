hermes_library(modexp
    SOURCES comb.c limbs.c modulus.c montgomery.c path.c portable.c power.c product.c
    PUBLIC hermes-base PkgConfig::gmp)
hermes_install_library(modexp DESCRIPTION "Constant-time modular exponentiation" REQUIRES hermes-base gmp)

# Only these files may use the wider instructions. Their arrays are meant to become registers, so they are optimised in
# every build type, and are spared the sanitizer checks that would keep the arrays in memory.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set(kernel_flags -O2)
    if(HERMES_SANITIZE MATCHES address)
        list(APPEND kernel_flags -fno-sanitize-address-use-after-scope
                                 -fno-sanitize=pointer-overflow,object-size,null,alignment)
    endif()
    target_sources(hermes-modexp PRIVATE x86/adx_single.c x86/avx2_batch.c x86/ifma_batch.c x86/ifma_single.c)
    set_source_files_properties(x86/adx_single.c PROPERTIES COMPILE_OPTIONS "${kernel_flags};-mavx2;-mbmi2;-madx")
    set_source_files_properties(x86/avx2_batch.c PROPERTIES COMPILE_OPTIONS "${kernel_flags};-mavx2")
    set_source_files_properties(x86/ifma_batch.c x86/ifma_single.c
                                PROPERTIES COMPILE_OPTIONS "${kernel_flags};-mavx512f;-mavx512ifma")
endif()
