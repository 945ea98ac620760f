/* Marking memory as secret, for MemorySanitizer if the build has it and for valgrind otherwise. */
#pragma once

#include <gmp.h>
#include <stdbool.h>
#include <string.h>

#ifdef __has_feature
#if __has_feature(memory_sanitizer)
#define WITH_MEMORY_SANITIZER
#endif
#endif

#ifdef WITH_MEMORY_SANITIZER
#include <sanitizer/msan_interface.h>

static inline void taint(void *start, size_t size)
{
    __msan_poison(start, size);
}

static inline bool is_tainted(const mp_limb_t *limb)
{
    return __msan_test_shadow(limb, sizeof *limb) >= 0;
}

/* The sanitizer does not see the C library's, so wiped memory would pass its old taint to the next user. */
void explicit_bzero(void *start, size_t size)
{
    memset(start, 0, size);
}
#else
#include <valgrind/memcheck.h>

static inline void taint(void *start, size_t size)
{
    VALGRIND_MAKE_MEM_UNDEFINED(start, size);
}

static inline bool is_tainted(const mp_limb_t *limb)
{
    mp_limb_t undefined_bits = 0;

    return VALGRIND_GET_VBITS(limb, &undefined_bits, sizeof *limb) == 1 && undefined_bits != 0;
}
#endif
