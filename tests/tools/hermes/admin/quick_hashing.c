/* Preloaded into a command, it makes hashing a passphrase a thousand times cheaper. A backup that is written meanwhile
 * is still an ordinary file, but an admin key opens only with this preloaded again. */
#include <openssl/x509.h>
#include <sodium.h>

enum {
    DIVISOR = 1000
};

__attribute__((visibility("default"))) int crypto_pwhash(unsigned char *const out, unsigned long long outlen,
                                                         const char *const passwd, unsigned long long passwdlen,
                                                         const unsigned char *const salt, unsigned long long opslimit,
                                                         size_t memlimit, int alg)
{
    return crypto_pwhash_argon2id(out, outlen, passwd, passwdlen, salt, opslimit, memlimit / DIVISOR, alg);
}

__attribute__((visibility("default"))) X509_ALGOR *
PKCS5_pbe2_set_iv(const EVP_CIPHER *cipher, int iter, unsigned char *salt, int saltlen, unsigned char *aiv, int prf_nid)
{
    return PKCS5_pbe2_set_iv_ex(cipher, iter / DIVISOR, salt, saltlen, aiv, prf_nid, NULL);
}
