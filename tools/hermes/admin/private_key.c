#include "admin/private_key.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/store.h>
#include <openssl/ui.h>
#include <stdio.h>
#include <string.h>

#include <client/key_file.h>
#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

enum {
    KEY_FILE_LIMIT = 1024 * 1024,
    CURVE_NAME_SIZE = 64,
    ERRORS_MAX = 100,                /* the store reports each part that it cannot read, and may never reach the end */
    REREAD_MAX = 16 * KEY_FILE_LIMIT /* each of those errors can cost a pass over the whole file */
};

/* Not scrypt: OpenSSL reads it with at most 32 MiB, and that is more than a user may lock. */
enum {
    PBKDF2_ITERATIONS = 600000,
    SALT_SIZE = 16
};

#define WAY_ON(options) \
    "make a new one with 'hermes keygen" options "', and have a certificate issued for it with 'hermes csr'"
#define NOT_OURS "provider!=hermes"

DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)
DEFINE_AUTO(BIGNUM, BN_clear_free)
DEFINE_AUTO(BIO, BIO_free)
DEFINE_AUTO(OSSL_LIB_CTX, OSSL_LIB_CTX_free)
DEFINE_AUTO(OSSL_PROVIDER, OSSL_PROVIDER_unload)
DEFINE_AUTO(OSSL_STORE_CTX, OSSL_STORE_close)
DEFINE_AUTO(OSSL_STORE_INFO, OSSL_STORE_INFO_free)
DEFINE_AUTO(PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free)
DEFINE_AUTO(X509_ALGOR, X509_ALGOR_free)
DEFINE_AUTO(X509_SIG, X509_SIG_free)
DEFINE_AUTO(UI_METHOD, UI_destroy_method)

static hermes_status take_rsa_public(struct key_params *params, const EVP_PKEY *pkey)
{
    AUTO(BN_clear_free) BIGNUM *modulus = NULL;
    AUTO(BN_clear_free) BIGNUM *exponent = NULL;
    uint8_t bytes[sizeof params->exponent];

    REQUIRE(EVP_PKEY_get_bn_param(pkey, OSSL_PKEY_PARAM_RSA_N, &modulus) &&
                EVP_PKEY_get_bn_param(pkey, OSSL_PKEY_PARAM_RSA_E, &exponent),
            HERMES_ERR_MALFORMED, "the key has no modulus or exponent");
    REQUIRE(BN_num_bits(modulus) >= KEY_MIN_BITS && BN_num_bits(modulus) <= KEY_MAX_BITS, HERMES_ERR_LIMIT,
            "the key has %d bits, and Hermes takes %d to %d; " WAY_ON(""), BN_num_bits(modulus), KEY_MIN_BITS,
            KEY_MAX_BITS);
    REQUIRE(BN_bn2binpad(exponent, bytes, sizeof bytes) > 0, HERMES_ERR_LIMIT,
            "the public exponent has more than 64 bits; " WAY_ON(""));
    for (size_t i = 0; i < sizeof bytes; i++)
        params->exponent = params->exponent << 8 | bytes[i];
    params->size = (size_t)BN_bn2bin(modulus, params->modulus);
    return HERMES_OK;
}

static hermes_status take_rsa(struct private_key *key, const EVP_PKEY *pkey)
{
    TRY(take_rsa_public(&key->params, pkey));
    for (size_t i = 0; i < SECRETS_MAX; i++) {
        AUTO(BN_clear_free) BIGNUM *prime = NULL;
        char name[sizeof OSSL_PKEY_PARAM_RSA_FACTOR10];

        snprintf(name, sizeof name, OSSL_PKEY_PARAM_RSA_FACTOR "%zu", i + 1);
        if (!EVP_PKEY_get_bn_param(pkey, name, &prime))
            break;
        REQUIRE(BN_num_bytes(prime) <= KEY_MAX_SIZE, HERMES_ERR_MALFORMED, "the key is damaged: a prime is too large");
        key->secrets[key->secret_count++] = HERMES_BYTES(key->storage[i], (size_t)BN_bn2bin(prime, key->storage[i]));
    }
    REQUIRE(key->secret_count >= 2, HERMES_ERR_MALFORMED, "the key does not include its primes");
    return HERMES_OK;
}

static bool take_p256_number(uint8_t out[P256_SCALAR_SIZE], const EVP_PKEY *pkey, const char *name)
{
    AUTO(BN_clear_free) BIGNUM *number = NULL;

    return EVP_PKEY_get_bn_param(pkey, name, &number) && BN_bn2binpad(number, out, P256_SCALAR_SIZE) > 0;
}

/* A file states its point apart from its scalar, and OpenSSL loads the two without comparing them. */
static hermes_status take_p256(struct private_key *key, EVP_PKEY *pkey)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, pkey, NOT_OURS);
    uint8_t *point = key->params.point;

    REQUIRE(context, HERMES_ERR_SYSTEM, "OpenSSL cannot check the key");
    key->params =
        (struct key_params){.type = KEY_P256, .size = P256_SCALAR_SIZE, .point = {POINT_CONVERSION_UNCOMPRESSED}};
    REQUIRE(EVP_PKEY_check(context) == 1 && take_p256_number(point + 1, pkey, OSSL_PKEY_PARAM_EC_PUB_X) &&
                take_p256_number(point + 1 + P256_SCALAR_SIZE, pkey, OSSL_PKEY_PARAM_EC_PUB_Y) &&
                take_p256_number(key->storage[0], pkey, OSSL_PKEY_PARAM_PRIV_KEY),
            HERMES_ERR_MALFORMED, "the key is damaged: its private half does not fit its public half");
    key->secrets[key->secret_count++] = HERMES_BYTES(key->storage[0], P256_SCALAR_SIZE);
    return HERMES_OK;
}

static hermes_status take_key(struct private_key **out, EVP_PKEY *pkey)
{
    AUTO_SECRET struct private_key *key = hermes_secret_alloc(sizeof *key);

    REQUIRE_MEMORY(key);
    hermes_status status = EVP_PKEY_is_a(pkey, "RSA") ? take_rsa(key, pkey) : take_p256(key, pkey);
    hermes_secret_wipe_stack();
    TRY(status);
    if (!hermes_secret_all_locked())
        cli_warn("the key is in memory that can be swapped out; raise 'ulimit -l' to prevent that");
    *out = TAKE(key);
    return HERMES_OK;
}

static hermes_status generate(EVP_PKEY **out, struct key_kind kind)
{
    *out = kind.type == KEY_P256 ? EVP_PKEY_Q_keygen(NULL, NOT_OURS, "EC", SN_X9_62_prime256v1)
                                 : EVP_PKEY_Q_keygen(NULL, NOT_OURS, "RSA", (size_t)kind.bits);
    REQUIRE(*out, HERMES_ERR_SYSTEM, "OpenSSL cannot make the key");
    return HERMES_OK;
}

hermes_status private_key_generate(struct private_key **out, struct key_kind kind)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *pkey = NULL;

    TRY(generate(&pkey, kind));
    return take_key(out, pkey);
}

static hermes_status seal(struct hermes_buffer *pem, const EVP_PKEY *pkey, const char *passphrase)
{
    AUTO(PKCS8_PRIV_KEY_INFO_free) PKCS8_PRIV_KEY_INFO *clear = EVP_PKEY2PKCS8(pkey);
    AUTO(X509_ALGOR_free)
    X509_ALGOR *scheme =
        PKCS5_pbe2_set_iv(EVP_aes_256_cbc(), PBKDF2_ITERATIONS, NULL, SALT_SIZE, NULL, NID_hmacWithSHA512);
    AUTO(X509_SIG_free)
    X509_SIG *sealed = clear && scheme ? PKCS8_set0_pbe(passphrase, (int)strlen(passphrase), clear, scheme) : NULL;
    AUTO(BIO_free) BIO *memory = BIO_new(BIO_s_mem());
    char *text = NULL;

    if (sealed)
        scheme = NULL; /* it has been taken over */
    REQUIRE(sealed && memory && PEM_write_bio_PKCS8(memory, sealed), HERMES_ERR_SYSTEM,
            "OpenSSL cannot encrypt the key");
    size_t size = (size_t)BIO_get_mem_data(memory, &text);
    hermes_write(pem, text, size);
    return hermes_buffer_status(pem);
}

hermes_status private_key_generate_sealed(struct private_key **out, struct hermes_buffer *pem, struct key_kind kind,
                                          const char *passphrase)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *pkey = NULL;

    TRY(generate(&pkey, kind));
    TRY(seal(pem, pkey, passphrase));
    return take_key(out, pkey);
}

/* What a file turned out to hold. */
struct findings {
    struct passphrase *passphrase;
    bool encrypted;
    hermes_status passphrase_status;
    EVP_PKEY *key; /* one that Hermes can split, if there is one; otherwise any */
    bool several;
    bool certificate;
    bool public_key;
};

static void findings_clear(struct findings *findings)
{
    EVP_PKEY_free(findings->key);
}

static int give_passphrase(char *out, int capacity, __attribute__((unused)) int writing, void *context)
{
    struct findings *findings = context;

    findings->encrypted = true;
    if (findings->passphrase_status == HERMES_OK)
        findings->passphrase_status = passphrase_read(findings->passphrase);
    if (findings->passphrase_status != HERMES_OK)
        return -1;

    size_t length = strnlen(findings->passphrase->text, (size_t)capacity);
    memcpy(out, findings->passphrase->text, length);
    return (int)length;
}

/* OpenSSL gives explicit parameters the name of the curve that they spell out. NID_undef if there is none. */
static int curve_of(const EVP_PKEY *key)
{
    char name[CURVE_NAME_SIZE];

    return EVP_PKEY_get_group_name(key, name, sizeof name, NULL) ? OBJ_sn2nid(name) : NID_undef;
}

static bool can_split(const EVP_PKEY *key)
{
    return EVP_PKEY_is_a(key, "RSA") || (EVP_PKEY_is_a(key, "EC") && curve_of(key) == NID_X9_62_prime256v1);
}

static hermes_status explain_unfit(const EVP_PKEY *key)
{
    REQUIRE(EVP_PKEY_is_a(key, "EC"), HERMES_ERR_INVALID,
            "it holds an %s key, and Hermes splits only ordinary RSA keys and P-256 keys; " WAY_ON(""),
            EVP_PKEY_get0_type_name(key));

    int curve = curve_of(key);
    const char *name = EC_curve_nid2nist(curve) ? EC_curve_nid2nist(curve) : OBJ_nid2sn(curve);
    return FAIL(HERMES_ERR_INVALID,
                "it holds an EC key on %s, and Hermes has only the curve P-256; " WAY_ON(" --type p256"),
                curve == NID_undef ? "a curve without a name" : name);
}

static void note_object(struct findings *findings, const OSSL_STORE_INFO *object)
{
    const EVP_PKEY *key = OSSL_STORE_INFO_get0_PKEY(object);

    findings->certificate |= OSSL_STORE_INFO_get_type(object) == OSSL_STORE_INFO_CERT;
    findings->public_key |= OSSL_STORE_INFO_get_type(object) == OSSL_STORE_INFO_PUBKEY;
    if (!key)
        return;
    if (findings->key && can_split(findings->key)) {
        findings->several |= can_split(key) && EVP_PKEY_eq(key, findings->key) != 1;
        return;
    }
    EVP_PKEY_free(findings->key);
    findings->key = OSSL_STORE_INFO_get1_PKEY(object);
}

static hermes_status search(struct findings *findings, OSSL_LIB_CTX *library, struct hermes_bytes contents)
{
    AUTO(BIO_free) BIO *input = BIO_new_mem_buf(contents.data, (int)contents.size);
    AUTO(UI_destroy_method) UI_METHOD *ui = UI_UTIL_wrap_read_pem_callback(give_passphrase, 0);
    AUTO(OSSL_STORE_close)
    OSSL_STORE_CTX *store = OSSL_STORE_attach(input, "file", library, NULL, ui, findings, NULL, NULL, NULL);

    REQUIRE(input && ui && store, HERMES_ERR_SYSTEM, "OpenSSL cannot start its key loader");
    for (size_t errors = 0; errors < ERRORS_MAX && errors * contents.size < REREAD_MAX && !OSSL_STORE_eof(store);) {
        AUTO(OSSL_STORE_INFO_free) OSSL_STORE_INFO *object = OSSL_STORE_load(store);
        if (object)
            note_object(findings, object);
        else
            errors++;
    }
    ERR_clear_error();
    return findings->passphrase_status;
}

static hermes_status explain_absence(const struct findings *findings, struct hermes_bytes contents)
{
    AUTO(key_file_free) struct key_file *key_file = NULL;

    REQUIRE(!findings->encrypted, HERMES_ERR_VERIFY,
            "the passphrase is wrong, or the file is damaged; try again, typing it or with --key-passphrase-file");
    REQUIRE(key_file_parse(&key_file, contents) != HERMES_OK, HERMES_ERR_INVALID,
            "this is a key file that 'hermes grant' wrote, and holds no private key; name the original key");
    REQUIRE(!findings->certificate, HERMES_ERR_INVALID,
            "it holds a certificate but no private key; name the key's own file, which is often privkey.pem or *.key");
    REQUIRE(!findings->public_key, HERMES_ERR_INVALID, "it holds only a public key; name the private key's file");
    return FAIL(HERMES_ERR_MALFORMED, "it holds no private key that OpenSSL can read; give an undamaged key as PKCS#1, "
                                      "SEC1, PKCS#8 or PKCS#12, in PEM or DER");
}

static hermes_status decode(struct private_key **out, struct hermes_bytes contents, struct passphrase *passphrase)
{
    /* A context of its own ignores the machine's configuration. Old PKCS#12 files need the legacy ciphers. */
    AUTO(OSSL_LIB_CTX_free) OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
    REQUIRE_MEMORY(library);
    AUTO(OSSL_PROVIDER_unload) OSSL_PROVIDER *standard = OSSL_PROVIDER_load(library, "default");
    REQUIRE(standard, HERMES_ERR_SYSTEM, "OpenSSL cannot load its default provider");
    AUTO(OSSL_PROVIDER_unload) __attribute__((unused)) OSSL_PROVIDER *legacy = OSSL_PROVIDER_load(library, "legacy");
    CLEANUP(findings_clear) struct findings findings = {.passphrase = passphrase};

    /* The PKCS#12 loader of OpenSSL 3.0 works in the default context, whatever the store was given. */
    OSSL_LIB_CTX *outer = OSSL_LIB_CTX_set0_default(library);
    hermes_status status = search(&findings, library, contents);
    OSSL_LIB_CTX_set0_default(outer);
    TRY(status);

    if (!findings.key)
        return explain_absence(&findings, contents);
    if (!can_split(findings.key))
        return explain_unfit(findings.key);
    REQUIRE(!findings.several, HERMES_ERR_INVALID, "it holds several keys; put the one to split in a file by itself");
    return take_key(out, findings.key);
}

/* OpenSSL ends lines only at LF. DER may hold any byte, so only text with a PEM boundary is touched. */
static void mend_line_ends(struct hermes_buffer *contents)
{
    if (memchr(contents->data, '\0', contents->size) ||
        !memmem(contents->data, contents->size, "-----\r", strlen("-----\r")))
        return;
    for (size_t i = 0; i < contents->size; i++)
        if (contents->data[i] == '\r' && (i + 1 == contents->size || contents->data[i + 1] != '\n'))
            contents->data[i] = '\n';
}

hermes_status private_key_load(struct private_key **out, const char *path, struct passphrase *passphrase)
{
    AUTO_BUFFER struct hermes_buffer contents = {.secret = true};

    TRY(hermes_file_read(path, KEY_FILE_LIMIT, &contents));
    REQUIRE(contents.size > 0, HERMES_ERR_MALFORMED, "%s is empty", path);
    mend_line_ends(&contents);
    TRY_IN(decode(out, hermes_buffer_bytes(&contents), passphrase), "%s", path);
    cli_warn_if_exposed(path);
    return HERMES_OK;
}
