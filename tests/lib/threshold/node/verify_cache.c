/* Every simulated node verifies the same signatures, which would be most of the run's time. The linker sends those
 * calls here, and a signature that libsodium has accepted once is accepted again. */
#include <sodium.h>
#include <string.h>

int __real_crypto_sign_verify_detached(const uint8_t *signature, const uint8_t *message, unsigned long long size,
                                       const uint8_t *key);
int __wrap_crypto_sign_verify_detached(const uint8_t *signature, const uint8_t *message, unsigned long long size,
                                       const uint8_t *key);

int __wrap_crypto_sign_verify_detached(const uint8_t *signature, const uint8_t *message, unsigned long long size,
                                       const uint8_t *key)
{
    static struct {
        uint8_t signature[crypto_sign_BYTES];
        uint8_t message[64];
        uint8_t key[crypto_sign_PUBLICKEYBYTES];
    } accepted[256], asked;

    if (size != sizeof asked.message)
        return __real_crypto_sign_verify_detached(signature, message, size, key);
    memcpy(asked.signature, signature, sizeof asked.signature);
    memcpy(asked.message, message, sizeof asked.message);
    memcpy(asked.key, key, sizeof asked.key);
    if (memcmp(&accepted[signature[0]], &asked, sizeof asked) == 0)
        return 0;

    int result = __real_crypto_sign_verify_detached(signature, message, size, key);
    if (result == 0)
        accepted[signature[0]] = asked;
    return result;
}
