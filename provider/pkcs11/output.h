/* PKCS#11's convention for output of varying length (section 5.2). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <cryptoki/api.h>

/* Sets *size, which was the room in `out`. With CKR_OK the caller fills `out`, unless that is NULL. */
static inline CK_RV output_claim(const void *out, CK_ULONG *size, size_t needed)
{
    CK_REQUIRE(size, CKR_ARGUMENTS_BAD);
    bool fits = !out || *size >= needed;

    *size = needed;
    return fits ? CKR_OK : CKR_BUFFER_TOO_SMALL;
}
