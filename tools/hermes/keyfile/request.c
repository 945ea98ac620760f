#include "request.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <openssl/ec.h>
#include <openssl/x509v3.h>
#include <string.h>

#include <hermes/cli.h>
#include <hermes/flow.h>

enum {
    HOST_NAME_LIMIT = 253,
    LABEL_LIMIT = 63,
    BIT_STRING_HEAD_SIZE = 5,
};

DEFINE_AUTO(X509_REQ, X509_REQ_free)
DEFINE_AUTO(X509_ALGOR, X509_ALGOR_free)
DEFINE_AUTO(ECDSA_SIG, ECDSA_SIG_free)
DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(X509_NAME, X509_NAME_free)
DEFINE_AUTO(GENERAL_NAMES, GENERAL_NAMES_free)
DEFINE_AUTO(GENERAL_NAME, GENERAL_NAME_free)
DEFINE_AUTO(ASN1_BIT_STRING, ASN1_BIT_STRING_free)

static bool is_ip_address(const char *name)
{
    struct in6_addr address;

    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

static bool is_host_name(const char *name)
{
    const char *label = strncmp(name, "*.", 2) == 0 ? name + 2 : name;

    for (;;) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");

        if (length == 0 || length > LABEL_LIMIT)
            return false;
        if (label[length] != '.')
            return label[length] == '\0' && strlen(name) <= HOST_NAME_LIMIT;
        label += length + 1;
    }
}

static hermes_status add_domain(struct domains *domains, char *name)
{
    size_t length = strlen(name);

    if (length > 1 && name[length - 1] == '.') /* as zone files write it */
        name[length - 1] = '\0';
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    REQUIRE(is_ip_address(name) || is_host_name(name), HERMES_ERR_INVALID,
            "\"%s\" is no host name or IP address; write an international name in its xn-- form", name);

    for (size_t i = 0; i < domains->count; i++) {
        if (strcmp(domains->names[i], name) == 0)
            return HERMES_OK;
    }
    REQUIRE(domains->count < DOMAINS_MAX, HERMES_ERR_LIMIT, "a request holds at most %d names", DOMAINS_MAX);
    domains->names[domains->count++] = name;
    return HERMES_OK;
}

hermes_status domains_add(struct domains *domains, char *list)
{
    for (char *name; (name = strsep(&list, ", \t\r\n")) != NULL;) {
        if (*name)
            TRY(add_domain(domains, name));
    }
    return HERMES_OK;
}

static bool push_name(GENERAL_NAMES *names, const char *text)
{
    int type = is_ip_address(text) ? GEN_IPADD : GEN_DNS;
    AUTO(GENERAL_NAME_free) GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, text, 0);

    return name && sk_GENERAL_NAME_push(names, name) > 0 && TAKE(name);
}

static bool set_names(X509_REQ *request, const struct domains *domains)
{
    AUTO(GENERAL_NAMES_free) GENERAL_NAMES *names = GENERAL_NAMES_new();
    STACK_OF(X509_EXTENSION) *extensions = NULL;
    const char *first = domains->names[0];
    bool has_subject = strlen(first) <= ub_common_name && !is_ip_address(first);
    bool done = names != NULL;

    for (size_t i = 0; i < domains->count && done; i++)
        done = push_name(names, domains->names[i]);
    /* Without a subject the extension must be critical (RFC 5280, 4.2.1.6). */
    done = done && X509V3_add1_i2d(&extensions, NID_subject_alt_name, names, !has_subject, X509V3_ADD_DEFAULT) > 0 &&
           X509_REQ_add_extensions(request, extensions);
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
    if (!done || !has_subject)
        return done;

    AUTO(X509_NAME_free) X509_NAME *subject = X509_NAME_new();
    return subject &&
           X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_ASC, (const unsigned char *)first, -1, -1, 0) &&
           X509_REQ_set_subject_name(request, subject);
}

static bool digest_request(uint8_t digest[SHA256_DIGEST_LENGTH], X509_REQ *request)
{
    uint8_t *der = NULL;
    int size = i2d_re_X509_REQ_tbs(request, &der);
    bool done = size > 0 && SHA256(der, (size_t)size, digest);

    OPENSSL_free(der);
    return done;
}

/* Only by decoding can every OpenSSL be told that no bits are unused. Version 3 would drop trailing zero bits. */
static ASN1_BIT_STRING *bit_string(const uint8_t *signature, size_t size)
{
    uint8_t der[BIT_STRING_HEAD_SIZE + KEY_MAX_SIZE];
    uint8_t *end = der;
    const uint8_t *start = der;

    ASN1_put_object(&end, 0, (int)size + 1, V_ASN1_BIT_STRING, V_ASN1_UNIVERSAL);
    *end++ = 0;
    memcpy(end, signature, size);
    return d2i_ASN1_BIT_STRING(NULL, &start, end + size - der);
}

static ASN1_BIT_STRING *ecdsa_bit_string(const uint8_t signature[P256_SIGNATURE_SIZE])
{
    AUTO(ECDSA_SIG_free) ECDSA_SIG *pair = ECDSA_SIG_new();
    AUTO(BN_free) BIGNUM *r = BN_bin2bn(signature, P256_SCALAR_SIZE, NULL);
    AUTO(BN_free) BIGNUM *s = BN_bin2bn(signature + P256_SCALAR_SIZE, P256_SCALAR_SIZE, NULL);
    uint8_t der[KEY_MAX_SIZE];
    uint8_t *end = der;

    if (!pair || !r || !s || !ECDSA_SIG_set0(pair, TAKE(r), TAKE(s)) || i2d_ECDSA_SIG(pair, &end) <= 0)
        return NULL;
    return bit_string(der, (size_t)(end - der));
}

static bool set_signature(X509_REQ *request, const uint8_t *signature, const struct key_params *params)
{
    bool is_rsa = params->type == KEY_RSA;
    ASN1_OBJECT *name = OBJ_nid2obj(is_rsa ? NID_sha256WithRSAEncryption : NID_ecdsa_with_SHA256);
    AUTO(X509_ALGOR_free) X509_ALGOR *algorithm = X509_ALGOR_new();
    AUTO(ASN1_BIT_STRING_free)
    ASN1_BIT_STRING *bits = is_rsa ? bit_string(signature, params->size) : ecdsa_bit_string(signature);

    if (!algorithm || !bits || !X509_ALGOR_set0(algorithm, name, is_rsa ? V_ASN1_NULL : V_ASN1_UNDEF, NULL) ||
        !X509_REQ_set1_signature_algo(request, algorithm))
        return false;
    X509_REQ_set0_signature(request, TAKE(bits));
    return true;
}

static void warn(__attribute__((unused)) void *context, const char *line)
{
    cli_warn("%s", line);
}

hermes_status request_make(X509_REQ **out, const struct domains *domains, EVP_PKEY *public_key, struct client_key *key)
{
    AUTO(X509_REQ_free) X509_REQ *request = X509_REQ_new();
    uint8_t digest[SHA256_DIGEST_LENGTH];
    uint8_t signature[KEY_MAX_SIZE];
    const struct operation operation =
        operation_for_digest(client_key_params(key), HASH_SHA256, HERMES_BYTES(digest, sizeof digest));

    REQUIRE(request && X509_REQ_set_version(request, X509_REQ_VERSION_1) && X509_REQ_set_pubkey(request, public_key) &&
                set_names(request, domains) && digest_request(digest, request),
            HERMES_ERR_SYSTEM, "OpenSSL cannot build the request");
    TRY(client_sign(key, &operation, signature, &(struct client_hooks){.notice = warn}));
    REQUIRE(set_signature(request, signature, client_key_params(key)), HERMES_ERR_SYSTEM,
            "OpenSSL cannot add the signature to the request");
    *out = TAKE(request);
    return HERMES_OK;
}
