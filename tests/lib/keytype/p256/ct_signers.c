/* Marks the shares as undefined, and with them every seed, nonce, mask, choice and Delta that comes from them, so that
 * Valgrind reports any branch or address that depends on one, up to the places that the library names with ct_publish.
 *
 * The group operations of OpenSSL and libsodium are not judged: they branch on whether a point is valid or the
 * identity, and OpenSSL on the length of a number. The linker routes them through here, and their results stay secret.
 *
 * Usage: ct_signers [plant]. The planted leak is a branch on a bit of Delta. */
#include <sodium.h>
#include <stdio.h>
#include <valgrind/memcheck.h>

#include "signers.h"

void ct_publish(const void *data, size_t size)
{
    VALGRIND_MAKE_MEM_DEFINED(data, size);
}

static bool is_secret(const void *data, size_t size)
{
    uint8_t undefined_bits[P256_POINT_SIZE] = {0};

    return VALGRIND_GET_VBITS(data, undefined_bits, size) == 1 && !sodium_is_zero(undefined_bits, size);
}

#define WRAPPED(function) __typeof__(function) __real_##function, __wrap_##function
WRAPPED(point_multiply_base);
WRAPPED(point_multiply);
WRAPPED(point_add);
WRAPPED(crypto_scalarmult_ristretto255_base);
WRAPPED(crypto_scalarmult_ristretto255);
WRAPPED(crypto_core_ristretto255_sub);

/* OpenSSL computes on public copies, and the result is secret if an input was. */
static bool took_secret;

static void *public_copy(void *copy, const void *original, size_t size)
{
    took_secret |= is_secret(original, size);
    ct_publish(memcpy(copy, original, size), size);
    return copy;
}

static hermes_status classify(struct point *out, hermes_status status)
{
    if (took_secret)
        VALGRIND_MAKE_MEM_UNDEFINED(out, sizeof *out);
    took_secret = false;
    return status;
}

hermes_status __wrap_point_multiply_base(struct point *out, const struct scalar *k)
{
    struct scalar k_copy;

    return classify(out, __real_point_multiply_base(out, public_copy(&k_copy, k, sizeof *k)));
}

hermes_status __wrap_point_multiply(struct point *out, const struct scalar *k, const struct point *a)
{
    struct scalar k_copy;
    struct point a_copy;

    return classify(out,
                    __real_point_multiply(out, public_copy(&k_copy, k, sizeof *k), public_copy(&a_copy, a, sizeof *a)));
}

hermes_status __wrap_point_add(struct point *out, const struct point *a, const struct point *b)
{
    struct point a_copy, b_copy;

    return classify(out, __real_point_add(out, public_copy(&a_copy, a, sizeof *a), public_copy(&b_copy, b, sizeof *b)));
}

#define UNJUDGED(call)                      \
    ({                                      \
        VALGRIND_DISABLE_ERROR_REPORTING;   \
        int result = (call);                \
        VALGRIND_ENABLE_ERROR_REPORTING;    \
        ct_publish(&result, sizeof result); \
        result;                             \
    })

int __wrap_crypto_scalarmult_ristretto255_base(uint8_t *q, const uint8_t *n)
{
    return UNJUDGED(__real_crypto_scalarmult_ristretto255_base(q, n));
}

int __wrap_crypto_scalarmult_ristretto255(uint8_t *q, const uint8_t *n, const uint8_t *p)
{
    return UNJUDGED(__real_crypto_scalarmult_ristretto255(q, n, p));
}

int __wrap_crypto_core_ristretto255_sub(uint8_t *r, const uint8_t *p, const uint8_t *q)
{
    return UNJUDGED(__real_crypto_core_ristretto255_sub(r, p, q));
}

int main(int argc, __attribute__((unused)) char **argv)
{
    AUTO(members_free) struct members *members = members_new(2, 3);
    uint8_t signature[P256_SIGNATURE_SIZE];

    VALGRIND_MAKE_MEM_UNDEFINED(members->shares, sizeof members->shares);
    AUTO(signing_free) struct signing *signing = signing_new(members, 3);
    const struct pairing *pairing = members->pairings[1][2];
    require(is_secret(pairing->alice.delta, 1) && is_secret(pairing->alice.chosen, 1) &&
                is_secret(pairing->bob.both, 1),
            "Valgrind has lost track of the secrets");
    if (argc > 1 && bit_mask(pairing->alice.delta, 0))
        puts("Delta is odd");
    signing_commit_all(signing, "fresh");
    signing_open_all(signing);
    signing_finish_all(signing);
    assert_ok(signing_sum(signature, signing));
    return 0;
}
