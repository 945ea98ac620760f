#include "constant_time.h"

void ct_publish(__attribute__((unused)) const void *data, __attribute__((unused)) size_t size)
{
}
