#include "multiplication.h"

#include <pthread.h>

/* What both sides compute from their rows. */
struct tally {
    uint8_t session[DERIVED_SIZE];
    struct scalar theta[PRODUCTS];
    struct scalar_sum products[PRODUCTS];
    uint8_t mixed[TRANSFERS][P256_SCALAR_SIZE];
};

static struct scalar gadget_storage[TRANSFERS];

static void make_gadget(void)
{
    uint8_t key[DERIVED_SIZE];

    DERIVE(key, "gadget", TEXT_BYTES("P-256"));
    derive_scalars(gadget_storage, TRANSFERS, key);
}

/* The public weights of the transfers. */
static const struct scalar *gadget(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_gadget);
    return gadget_storage;
}

void multiplication_chi(struct scalar *out, const uint8_t choices[COLUMN_SIZE])
{
    const struct scalar *weights = gadget();

    *out = scalar_of(0);
    for (size_t m = 0; m < TRANSFERS; m++)
        scalar_add_if(out, bit_mask(choices, m), &weights[m]);
}

static void name_session(struct tally *tally, const struct transfers *transfers, const uint8_t salt[DERIVED_SIZE])
{
    DERIVE(tally->session, "multiplication", ARRAY_BYTES(transfers->transcript), DERIVED_FIELD(salt));
}

static void draw_theta(struct tally *tally, const struct multiplication_message *message)
{
    uint8_t key[DERIVED_SIZE];

    DERIVE(key, "theta", ARRAY_BYTES(tally->session), ARRAY_BYTES(message->table));
    derive_scalars(tally->theta, PRODUCTS, key);
}

static void pad(struct scalar out[FACTORS], const struct tally *tally, unsigned m, const uint8_t row[BLOCK_SIZE])
{
    uint8_t stream[FACTORS][SCALAR_WIDE_SIZE];

    derive_expansion((uint8_t *)stream, sizeof stream, tally->session, m, row);
    for (size_t t = 0; t < FACTORS; t++)
        scalar_from_wide(&out[t], stream[t]);
}

static void mix(uint8_t out[P256_SCALAR_SIZE], const struct tally *tally, const struct scalar values[FACTORS])
{
    struct scalar_sum sum = scalar_sum_of(&values[FACTOR_MASK]);
    struct scalar mixed;

    for (size_t t = 0; t < PRODUCTS; t++)
        scalar_sum_add_product(&sum, &tally->theta[t], &values[t]);
    scalar_sum_reduce(&mixed, &sum);
    scalar_write(out, &mixed);
}

static void count_row(struct tally *tally, size_t m, const struct scalar values[FACTORS])
{
    mix(tally->mixed[m], tally, values);
    for (size_t t = 0; t < PRODUCTS; t++)
        scalar_sum_add_product(&tally->products[t], &gadget()[m], &values[t]);
}

static void conclude(struct scalar products[PRODUCTS], uint8_t mu[DERIVED_SIZE], const struct tally *tally)
{
    for (size_t t = 0; t < PRODUCTS; t++)
        scalar_sum_reduce(&products[t], &tally->products[t]);
    DERIVE(mu, "mu", ARRAY_BYTES(tally->session), ARRAY_BYTES(tally->mixed));
}

hermes_status multiplication_send(struct scalar c[PRODUCTS], struct multiplication_message *message,
                                  const struct transfers *transfers, const uint8_t salt[DERIVED_SIZE],
                                  const uint8_t delta[BLOCK_SIZE], const struct scalar factors[FACTORS])
{
    AUTO_SECRET struct tally *tally = hermes_secret_alloc(sizeof *tally);
    AUTO_SECRET struct scalar(*pads)[FACTORS] = hermes_secret_alloc(TRANSFERS * sizeof *pads);

    REQUIRE_MEMORY(tally);
    REQUIRE_MEMORY(pads);
    name_session(tally, transfers, salt);
    for (unsigned m = 0; m < TRANSFERS; m++) {
        uint8_t other_row[BLOCK_SIZE];
        struct scalar entries[FACTORS];

        for (size_t i = 0; i < BLOCK_SIZE; i++)
            other_row[i] = transfers->rows[m][i] ^ delta[i];
        pad(pads[m], tally, m, transfers->rows[m]);
        pad(entries, tally, m, other_row);
        for (size_t t = 0; t < FACTORS; t++) {
            scalar_subtract(&entries[t], &pads[m][t], &entries[t]);
            scalar_add(&entries[t], &entries[t], &factors[t]);
            scalar_write(message->table[m][t], &entries[t]);
        }
    }
    draw_theta(tally, message);
    mix(message->eta, tally, factors);
    for (size_t m = 0; m < TRANSFERS; m++)
        count_row(tally, m, pads[m]);
    conclude(c, message->mu, tally);
    for (size_t t = 0; t < PRODUCTS; t++)
        scalar_negate(&c[t], &c[t]);
    return HERMES_OK;
}

hermes_status multiplication_receive(struct scalar d[PRODUCTS], const struct transfers *transfers,
                                     const uint8_t salt[DERIVED_SIZE], const uint8_t choices[COLUMN_SIZE],
                                     const struct multiplication_message *message)
{
    AUTO_SECRET struct tally *tally = hermes_secret_alloc(sizeof *tally);
    struct scalar minus_eta;
    uint8_t mu[DERIVED_SIZE];

    REQUIRE_MEMORY(tally);
    REQUIRE(scalar_parse(&minus_eta, message->eta), HERMES_ERR_MALFORMED, "a scalar is out of range");
    scalar_negate(&minus_eta, &minus_eta);
    name_session(tally, transfers, salt);
    draw_theta(tally, message);
    for (unsigned m = 0; m < TRANSFERS; m++) {
        const ct_mask choice = bit_mask(choices, m);
        struct scalar values[FACTORS];
        struct scalar entry;

        pad(values, tally, m, transfers->rows[m]);
        for (size_t t = 0; t < FACTORS; t++) {
            REQUIRE(scalar_parse(&entry, message->table[m][t]), HERMES_ERR_MALFORMED, "a scalar is out of range");
            scalar_add_if(&values[t], choice, &entry);
        }
        scalar_add_if(&values[FACTOR_MASK], choice, &minus_eta);
        count_row(tally, m, values);
    }
    conclude(d, mu, tally);
    REQUIRE(derived_equal(mu, message->mu), HERMES_ERR_VERIFY, "the multiplication is inconsistent");
    return HERMES_OK;
}
