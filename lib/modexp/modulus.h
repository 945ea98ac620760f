/* What is kept of a modulus between calls. It is kept as limbs, which is small; each call converts it to digits. */
#pragma once

#include "path.h"

struct hermes_modulus {
    const struct path *path;
    size_t limbs;
    word inverse;           /* -1/n modulo 2^64 */
    word *single_r_squared; /* R^2 modulo n, for each kernel's R; both lie behind the value */
    word *batch_r_squared;
    word value[];
};
