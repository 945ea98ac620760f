#include "path.h"

#include <string.h>

#include <hermes/flow.h>

#ifdef __x86_64__
#include <sys/platform/x86.h>

/* The C library has asked the CPU already. Asking again is slow in a virtual machine, where CPUID traps. */
static bool has_ifma(void)
{
    return CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512_IFMA);
}

static bool has_avx2(void)
{
    return CPU_FEATURE_ACTIVE(AVX2);
}

static bool has_adx(void)
{
    return has_avx2() && CPU_FEATURE_ACTIVE(BMI2) && CPU_FEATURE_ACTIVE(ADX);
}
#endif

static bool always(void)
{
    return true;
}

/* The first that is available is the default. */
static const struct path paths[] = {
#ifdef __x86_64__
    {"ifma", has_ifma, &hermes_kernel_ifma_single, &hermes_kernel_ifma_batch, 6},
    {"ifma-single", has_ifma, &hermes_kernel_ifma_single, &hermes_kernel_ifma_single, 1},
    {"ifma-batch", has_ifma, &hermes_kernel_ifma_single, &hermes_kernel_ifma_batch, 1},
    {"adx", has_adx, &hermes_kernel_adx_single, &hermes_kernel_avx2_batch, 3},
    {"adx-single", has_adx, &hermes_kernel_adx_single, &hermes_kernel_adx_single, 1},
    {"avx2", has_avx2, &hermes_kernel_portable, &hermes_kernel_avx2_batch, 2},
#endif
    {"gmp", always, &hermes_kernel_portable, &hermes_kernel_portable, 1},
};

hermes_status hermes_modexp_choose_path(const struct path **out)
{
    const char *forced = secure_getenv("HERMES_MODEXP");
    AUTO_BUFFER struct hermes_buffer choices = {0};

    for (const struct path *path = paths; path < paths + COUNT_OF(paths); path++) {
        if (!path->available())
            continue;
        if (!forced || !*forced || strcmp(forced, path->name) == 0) {
            *out = path;
            return HERMES_OK;
        }
        hermes_write_format(&choices, "%s%s", choices.size ? ", " : "", path->name);
    }
    TRY(hermes_buffer_status(&choices));
    return FAIL(HERMES_ERR_INVALID, "HERMES_MODEXP=%.32s names no path that this CPU has; it has %s", forced,
                (const char *)choices.data);
}
