/* For fuzz targets only: the linker sends signature checks here. */
#include <stdint.h>

int __wrap_crypto_sign_verify_detached(const uint8_t *signature, const uint8_t *message, unsigned long long size,
                                       const uint8_t *key);

int __wrap_crypto_sign_verify_detached(__attribute__((unused)) const uint8_t *signature,
                                       __attribute__((unused)) const uint8_t *message,
                                       __attribute__((unused)) unsigned long long size,
                                       __attribute__((unused)) const uint8_t *key)
{
    return 0;
}
