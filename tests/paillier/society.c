#include "society.h"

static const uint64_t now = 1790000000; /* September 2026 */

static hermes_status admit(__attribute__((unused)) void *context, struct hermes_bytes credential,
                           __attribute__((unused)) bool current, struct paillier_identity *out)
{
    REQUIRE(credential.size == PAILLIER_SIGN_KEY_SIZE + 1 && credential.data[PAILLIER_SIGN_KEY_SIZE] == 1,
            HERMES_ERR_DENIED, "not a member");
    memcpy(out->id, credential.data, PAILLIER_ID_SIZE);
    memcpy(out->sign_key, credential.data, PAILLIER_SIGN_KEY_SIZE);
    return HERMES_OK;
}

const struct paillier_trust society_trust = {.admit = admit};

static hermes_status sign(void *context, const char *label, struct hermes_bytes data,
                          uint8_t signature[PAILLIER_SIGNATURE_SIZE])
{
    const struct company *company = context;
    AUTO_BUFFER struct hermes_buffer message = {0};

    hermes_write(&message, label, strlen(label) + 1);
    hermes_write(&message, data.data, data.size);
    crypto_sign_detached(signature, NULL, message.data, message.size, company->secret_key);
    return HERMES_OK;
}

static hermes_status store(void *context, const struct paillier_ledger *ledger)
{
    struct company *company = context;

    if (company->fault != DISK_FAILS)
        company->disk = *ledger;
    REQUIRE(company->fault == DISK_WORKS, HERMES_ERR_SYSTEM, "the disk has failed");
    return HERMES_OK;
}

static int by_id(const void *a, const void *b)
{
    return memcmp(a, b, PAILLIER_ID_SIZE);
}

struct society *society_new(size_t count)
{
    struct society *society = calloc(1, sizeof *society);

    require(society, "out of memory");
    for (size_t i = 0; i < count; i++) {
        struct company *company = &society->companies[i];
        crypto_sign_keypair(company->credential, company->secret_key);
        company->credential[PAILLIER_SIGN_KEY_SIZE] = 1;
        company->value = (int32_t)randombytes_random();
    }
    qsort(society->companies, count, sizeof *society->companies, by_id);
    for (size_t i = 0; i < count; i++) {
        memcpy(society->seats[i].id, society->companies[i].credential, PAILLIER_ID_SIZE);
        society->seats[i].cohort = i / 4 < count / 4 ? i / 4 : count / 4 - 1;
    }
    society->plan = (struct paillier_plan){
        .kpi = {.name = "margin", .decimals = 2, .frequency = PAILLIER_QUARTERLY, .key_bits = PAILLIER_DEFAULT_BITS},
        .period = PERIOD,
        .seats = society->seats,
        .count = count};
    return society;
}

void society_free(struct society *society)
{
    for (size_t i = 0; i < MOST_MEMBERS; i++)
        paillier_member_free(society->companies[i].member);
    paillier_run_free(society->run);
    paillier_threshold_free(society->key);
    hermes_buffer_free(&society->shares);
    free(society);
}

void society_deal(struct society *society, unsigned threshold)
{
    AUTO_BUFFER struct hermes_buffer primes = load(SAFE_PRIMES);

    society->shares.secret = true;
    assert_ok(paillier_threshold_deal(&society->key, hermes_buffer_bytes(&primes), 1, threshold, society->plan.count,
                                      &society->shares));
    society->plan.kpi.threshold = true;
    memcpy(society->plan.kpi.key_hash, paillier_threshold_hash(society->key), PAILLIER_HASH_SIZE);
}

hermes_status society_boot(struct society *society, size_t seat)
{
    struct company *company = &society->companies[seat];
    struct paillier_member_options options = {.kpi = society->plan.kpi,
                                              .period = society->plan.period,
                                              .value = company->value,
                                              .unix_time = now,
                                              .ledger = company->disk,
                                              .trust = society_trust,
                                              .credential =
                                                  HERMES_BYTES(company->credential, sizeof company->credential),
                                              .threshold_key = society->key,
                                              .sign = sign,
                                              .store = store,
                                              .context = company};

    if (society->key) {
        size_t size = paillier_share_size(society->key);
        options.share = HERMES_BYTES(society->shares.data + seat * size, size);
    }
    paillier_member_free(TAKE(company->member));
    return paillier_member_new(&company->member, &options);
}

void society_announce(struct society *society)
{
    paillier_run_free(TAKE(society->run));
    assert_ok(paillier_run_new(&society->run, &society->plan, &society_trust, society->key));
}

void society_start(struct society *society)
{
    for (size_t seat = 0; seat < society->plan.count; seat++)
        assert_ok(society_boot(society, seat));
    society_announce(society);
}

struct hermes_buffer society_request(struct society *society, size_t seat)
{
    struct hermes_buffer request = {0};

    assert_ok(paillier_run_request(society->run, seat, &request));
    return request;
}

hermes_status society_ask(struct society *society, size_t seat, const struct hermes_buffer *request,
                          struct hermes_buffer *answer)
{
    AUTO_BUFFER struct hermes_buffer unwanted = {0};
    struct hermes_buffer *out = answer ? answer : &unwanted;
    hermes_status status = paillier_member_handle(society->companies[seat].member, hermes_buffer_bytes(request), out);

    assert_true(status == HERMES_OK || out->size == 0);
    return status;
}

hermes_status society_step(struct society *society, unsigned missing)
{
    for (size_t seat = 0; seat < society->plan.count; seat++) {
        if (!paillier_run_is_due(society->run, seat) || missing >> seat & 1)
            continue;
        AUTO_BUFFER struct hermes_buffer request = society_request(society, seat);
        AUTO_BUFFER struct hermes_buffer answer = {0};
        assert_ok(society_ask(society, seat, &request, &answer));
        assert_ok(paillier_run_answer(society->run, seat, hermes_buffer_bytes(&answer)));
    }
    assert_true(missing || paillier_run_is_ready(society->run));
    return paillier_run_advance(society->run);
}

void society_run_until(struct society *society, enum paillier_step step, unsigned missing)
{
    while (paillier_run_step(society->run) < step)
        assert_ok(society_step(society, missing));
}

static int by_value(const void *a, const void *b)
{
    return mpq_cmp(a, b);
}

static void average(mpq_t out, mpq_t *values, size_t count, size_t divisor)
{
    mpq_set_ui(out, 0, 1);
    for (size_t i = 0; i < count; i++)
        mpq_add(out, out, values[i]);
    mpz_mul_ui(mpq_denref(out), mpq_denref(out), divisor);
    mpq_canonicalize(out);
}

/* From the definitions, with the variance as a sum of squared deviations. */
static void plain_statistics(const struct society *society, mpq_t *out)
{
    const struct paillier_kpi *kpi = &society->plan.kpi;
    size_t n = society->plan.count;
    size_t top = kpi->quartile_mean ? (n + 3) / 4 : 1;
    size_t quartile = n - (n + 3) / 4;
    mpq_t values[MOST_MEMBERS];

    for (size_t i = 0; i < n; i++) {
        mpq_init(values[i]);
        mpz_set_si(mpq_numref(values[i]), society->companies[i].value * (kpi->lower_is_better ? -1 : 1));
        mpz_ui_pow_ui(mpq_denref(values[i]), 10, kpi->decimals);
        mpq_canonicalize(values[i]);
    }
    qsort(values, n, sizeof *values, by_value);
    for (size_t i = 0; i < n && kpi->lower_is_better; i++)
        mpq_neg(values[i], values[i]);

    average(out[PAILLIER_MEAN], values, n, n);
    mpq_set(out[PAILLIER_BEST], values[n - 1]);
    mpq_set(out[PAILLIER_MEDIAN], values[(n - 1) / 2]);
    average(out[PAILLIER_TOP_QUARTILE], values + quartile, top, top);
    for (size_t i = 0; i < n; i++) {
        mpq_sub(values[i], values[i], out[PAILLIER_MEAN]);
        mpq_mul(values[i], values[i], values[i]);
    }
    average(out[PAILLIER_VARIANCE], values, n, n - 1);
    for (size_t i = 0; i < n; i++)
        mpq_clear(values[i]);
}

void society_check_result(struct society *society, unsigned missing)
{
    AUTO_BUFFER struct hermes_buffer result = {0};
    struct paillier_summary summary;
    mpq_t expected[PAILLIER_STATISTICS], actual;

    society_run_until(society, PAILLIER_DONE, missing);
    assert_ok(paillier_run_result(society->run, &result));
    assert_ok(paillier_result_verify(hermes_buffer_bytes(&result), &society_trust, &summary, NULL, NULL));
    assert_int_equal(summary.count, society->plan.count);

    mpq_init(actual);
    for (int i = 0; i < PAILLIER_STATISTICS; i++)
        mpq_init(expected[i]);
    plain_statistics(society, expected);
    for (int i = 0; i < PAILLIER_STATISTICS; i++) {
        bool known = paillier_summary_get(&summary, i, actual);
        assert_int_equal(known, !society->key || i <= PAILLIER_VARIANCE);
        require(!known || mpq_equal(actual, expected[i]), "statistic %d is %f, not %f", i, mpq_get_d(actual),
                mpq_get_d(expected[i]));
        mpq_clear(expected[i]);
    }
    mpq_clear(actual);
}
