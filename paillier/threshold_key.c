/* Dealing, encoding and reading threshold keys and their shares. */
#include <sodium.h>

#include <hermes/reader.h>

#include "threshold.h"

enum {
    KEY_VERSION = 1
};

static hermes_status check_counts(unsigned threshold, unsigned holders)
{
    REQUIRE(holders <= PAILLIER_MAX_HOLDERS, HERMES_ERR_LIMIT, "a key has at most %d holders", PAILLIER_MAX_HOLDERS);
    REQUIRE(threshold >= 1 && threshold <= holders, HERMES_ERR_INVALID, "a threshold of %u does not suit %u holders",
            threshold, holders);
    return HERMES_OK;
}

hermes_status paillier_threshold_decode(struct paillier_threshold **out, struct hermes_bytes encoding)
{
    AUTO(paillier_threshold_free) struct paillier_threshold *key = calloc(1, sizeof *key);
    REQUIRE_MEMORY(key);
    mpz_init(key->delta);
    hermes_write(&key->encoding, encoding.data, encoding.size);
    TRY(hermes_buffer_status(&key->encoding));

    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&key->encoding));
    uint8_t version = hermes_read_u8(&in);
    uint8_t degree = hermes_read_u8(&in);
    key->threshold = hermes_read_u16(&in);
    key->holders = hermes_read_u16(&in);
    struct hermes_bytes modulus = hermes_read_field16(&in);
    struct hermes_bytes verifiers = hermes_read_rest(&in);
    TRY(hermes_reader_end(&in, "threshold key"));
    REQUIRE(version == KEY_VERSION, HERMES_ERR_VERSION, "the threshold key has the unknown version %u", version);
    TRY(check_counts(key->threshold, key->holders));
    TRY(paillier_public_new(&key->public_key, modulus, degree));
    TRY_IN(paillier_check(key->public_key, verifiers, key->holders + 1), "threshold key");

    key->verifiers = verifiers.data;
    mpz_fac_ui(key->delta, key->holders);
    crypto_generichash(key->hash, sizeof key->hash, encoding.data, encoding.size, NULL, 0);
    *out = TAKE(key);
    return HERMES_OK;
}

void paillier_threshold_free(struct paillier_threshold *key)
{
    if (!key)
        return;
    paillier_public_free(key->public_key);
    mpz_clear(key->delta);
    hermes_buffer_free(&key->encoding);
    free(key);
}

struct hermes_bytes paillier_threshold_encoding(const struct paillier_threshold *key)
{
    return hermes_buffer_bytes(&key->encoding);
}

const struct paillier_public *paillier_threshold_public(const struct paillier_threshold *key)
{
    return key->public_key;
}

const uint8_t *paillier_threshold_hash(const struct paillier_threshold *key)
{
    return key->hash;
}

unsigned paillier_threshold_needed(const struct paillier_threshold *key)
{
    return key->threshold;
}

unsigned paillier_threshold_holders(const struct paillier_threshold *key)
{
    return key->holders;
}

size_t paillier_share_size(const struct paillier_threshold *key)
{
    return HOLDER_SIZE + paillier_ciphertext_size(key->public_key);
}

hermes_status paillier_share_read(struct workspace *space, const struct paillier_threshold *key,
                                  struct hermes_bytes share, unsigned *holder, struct number *exponent)
{
    struct hermes_reader in = hermes_reader_of(share);

    *holder = hermes_read_u16(&in);
    struct hermes_bytes value = hermes_read_view(&in, paillier_ciphertext_size(key->public_key));
    TRY(hermes_reader_end(&in, "share"));
    REQUIRE(*holder >= 1 && *holder <= key->holders, HERMES_ERR_MALFORMED, "the key has no holder %u", *holder);
    *exponent =
        paillier_num_mul(space, paillier_num_read(space, value.data, value.size), number_of_integer(key->delta));
    return space->status;
}

hermes_status paillier_share_check(const struct paillier_threshold *key, struct hermes_bytes share)
{
    AUTO_WORKSPACE struct workspace space = {0};
    size_t size = paillier_ciphertext_size(key->public_key);
    struct number exponent;
    unsigned holder;

    TRY(paillier_share_read(&space, key, share, &holder, &exponent));
    struct number v = paillier_num_read(&space, verifier_of(key, 0), size);
    struct number power = paillier_num_power(&space, key->public_key->modular, v, exponent);
    bool matches = paillier_num_equal(&space, power, paillier_num_read(&space, verifier_of(key, holder), size));
    TRY(space.status);
    REQUIRE(matches, HERMES_ERR_VERIFY, "the share is damaged, or belongs to another key");
    return HERMES_OK;
}

static void append_number(struct hermes_buffer *out, size_t size, struct number value)
{
    uint8_t *space = hermes_write_space(out, size);

    if (space)
        number_write(space, size, value);
}

struct dealer {
    const struct paillier_public *key;
    struct number modulus; /* N^s p'q' */
    struct number coefficients[PAILLIER_MAX_HOLDERS];
    unsigned threshold;
    struct number v;
    struct number delta;
};

/* The secret d is 0 modulo p'q' and 1 modulo N^s. */
static void draw_polynomial(struct workspace *space, struct dealer *dealer, struct number p, struct number q)
{
    struct number plain_modulus = number_of_integer(dealer->key->plain_modulus);
    struct number order =
        paillier_num_mul(space, paillier_num_shift_right(space, p, 1), paillier_num_shift_right(space, q, 1));

    dealer->modulus = paillier_num_mul(space, plain_modulus, order);
    dealer->coefficients[0] = paillier_num_mul(space, order, paillier_num_invert(space, order, plain_modulus));
    for (unsigned i = 1; i < dealer->threshold; i++)
        dealer->coefficients[i] = paillier_num_random_below(space, dealer->modulus);
}

static hermes_status deal_share(const struct dealer *dealer, unsigned holder, struct hermes_buffer *shares,
                                struct hermes_buffer *verifiers)
{
    AUTO_WORKSPACE struct workspace space = {0};
    size_t size = paillier_ciphertext_size(dealer->key);
    struct number x = paillier_num_small(&space, holder);
    struct number share = paillier_num_small(&space, 0);

    for (unsigned i = dealer->threshold; i-- > 0;) {
        struct number sum = paillier_num_add(&space, paillier_num_mul(&space, share, x), dealer->coefficients[i]);
        share = paillier_num_mod(&space, sum, dealer->modulus);
    }
    hermes_write_u16(shares, (uint16_t)holder);
    append_number(shares, size, share);

    struct number exponent = paillier_num_mul(&space, share, dealer->delta);
    append_number(verifiers, size, paillier_num_power(&space, dealer->key->modular, dealer->v, exponent));
    return space.status;
}

hermes_status paillier_threshold_deal(struct paillier_threshold **out, struct hermes_bytes primes, unsigned degree,
                                      unsigned threshold, unsigned holders, struct hermes_buffer *shares)
{
    AUTO_WORKSPACE struct workspace space = {0};
    AUTO(paillier_public_free) struct paillier_public *key = NULL;
    AUTO_BUFFER struct hermes_buffer encoding = {0};
    struct number p, q;
    INTEGER(delta);

    REQUIRE(shares->secret, HERMES_ERR_INVALID, "shares need a secret buffer");
    TRY(check_counts(threshold, holders));
    TRY(paillier_primes_read(&space, primes, true, &p, &q));
    TRY(paillier_public_from_primes(&key, p, q, degree));
    mpz_fac_ui(delta, holders);

    struct dealer dealer = {.key = key, .threshold = threshold, .delta = number_of_integer(delta)};
    struct number root = paillier_num_random_below(&space, number_of_modulus(key->modular));
    dealer.v = paillier_num_mod(&space, paillier_num_mul(&space, root, root), number_of_modulus(key->modular));
    draw_polynomial(&space, &dealer, p, q);
    TRY(space.status);

    hermes_write_u8(&encoding, KEY_VERSION);
    hermes_write_u8(&encoding, (uint8_t)degree);
    hermes_write_u16(&encoding, (uint16_t)threshold);
    hermes_write_u16(&encoding, (uint16_t)holders);
    hermes_write_field16(&encoding, paillier_modulus(key));
    append_number(&encoding, paillier_ciphertext_size(key), dealer.v);
    for (unsigned holder = 1; holder <= holders; holder++)
        TRY(deal_share(&dealer, holder, shares, &encoding));
    TRY(hermes_buffer_status(shares));
    TRY(hermes_buffer_status(&encoding));
    return paillier_threshold_decode(out, hermes_buffer_bytes(&encoding));
}
