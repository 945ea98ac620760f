/* PKCS#11, and shorthand for its return values. */
#pragma once

#include <p11-kit/pkcs11.h>

/* As TRY and REQUIRE. */
#define CK_TRY(call)               \
    do {                           \
        CK_RV try_value_ = (call); \
        if (try_value_ != CKR_OK)  \
            return try_value_;     \
    } while (0)

#define CK_REQUIRE(condition, failure) CK_TRY((condition) ? CKR_OK : (failure))
