/* Arrays that are a pointer and a count. */
#pragma once

#include <stdlib.h>
#include <string.h>

/* Adds a zeroed element and yields it, or NULL if memory is short. Pointers into the array become invalid. */
#define ARRAY_APPEND(array, count)                                                                      \
    ({                                                                                                  \
        __typeof__(array) grown_ = reallocarray((array), (count) + 1, sizeof(__typeof__(*(array))));    \
        if (grown_)                                                                                     \
            (array) = grown_;                                                                           \
        grown_ ? (__typeof__(array))memset(&grown_[(count)++], 0, sizeof(__typeof__(*(array)))) : NULL; \
    })

/* Keeps the order of the rest. */
#define ARRAY_REMOVE(array, count, position) \
    memmove(&(array)[position], &(array)[(position) + 1], (--(count) - (position)) * sizeof(__typeof__(*(array))))

/* Copies text that is known to fit, or may be cut short, into an array. */
#define SET_TEXT(array, text) (*stpncpy((array), (text), sizeof(array) - 1) = '\0')
