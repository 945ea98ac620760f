/* The encodings of RFC 8017 for signatures. */
#pragma once

#include <keytype/rsa.h>

enum {
    PKCS1_OVERHEAD = 11 /* 00, the block type, at least eight bytes of padding, 00 */
};
