/* Preloaded into a sharesd that runs with HERMES_MODEXP=gmp, this makes each of its partials wrong. */
#include <gmp.h>

__attribute__((visibility("default"))) void mpn_sec_tabselect(volatile mp_limb_t *result,
                                                              volatile const mp_limb_t *table, mp_size_t size,
                                                              mp_size_t entries, mp_size_t wanted)
{
    for (mp_size_t i = 0; i < size; i++)
        result[i] = table[(wanted + 1) % entries * size + i];
}
