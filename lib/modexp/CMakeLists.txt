hermes_library(modexp
    SOURCES limbs.c modulus.c montgomery.c path.c portable.c power.c product.c
    PUBLIC hermes-base PkgConfig::gmp)
hermes_install_library(modexp DESCRIPTION "Constant-time modular exponentiation" REQUIRES hermes-base gmp)

# Only these files may use the wider instructions. They are optimised in every build type, because their arrays are
# meant to become registers.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_sources(hermes-modexp PRIVATE x86/avx2_batch.c x86/ifma_batch.c x86/ifma_single.c)
    set_source_files_properties(x86/avx2_batch.c PROPERTIES COMPILE_OPTIONS "-O2;-mavx2")
    set_source_files_properties(x86/ifma_batch.c x86/ifma_single.c
                                PROPERTIES COMPILE_OPTIONS "-O2;-mavx512f;-mavx512ifma")
endif()
