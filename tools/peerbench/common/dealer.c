#include "common/dealer.h"

#include <hermes/array.h>
#include <hermes/bytes.h>
#include <hermes/cli.h>

#include "common/threads.h"

struct order {
    struct paillier_terms terms;
    uint32_t group;
    struct hermes_buffer ids, share_keys;
    struct hermes_buffer group_key;
};

struct orders {
    const struct deal *deal;
    struct order *items;
    size_t count;
    atomic_size_t next, done;
    atomic_bool failed;
};

static void orders_free(struct orders *orders)
{
    for (size_t i = 0; i < orders->count; i++) {
        hermes_buffer_free(&orders->items[i].ids);
        hermes_buffer_free(&orders->items[i].share_keys);
        hermes_buffer_free(&orders->items[i].group_key);
    }
    free(orders->items);
}

static hermes_status read_holder(struct order *order, const struct roll *roll, struct hermes_reader *in)
{
    uint8_t id[KEY_SIZE], share_key[KEY_SIZE];

    hermes_read(in, id, sizeof id);
    struct hermes_bytes offer = hermes_read_field16(in);
    TRY(hermes_reader_status(in, key_request_type.name));
    TRY_IN(roll_check(roll, id), "the provider must load the newest roll, and make the request again");
    TRY_IN(offer_read(share_key, offer, &order->terms.kpi, id), "%s", roll_find(roll, id)->name);
    hermes_write(&order->ids, id, sizeof id);
    hermes_write(&order->share_keys, share_key, sizeof share_key);
    TRY(hermes_buffer_status(&order->ids));
    return hermes_buffer_status(&order->share_keys);
}

static hermes_status read_order(struct order *order, const struct deal *deal, struct hermes_bytes encoding)
{
    struct hermes_reader in = hermes_reader_of(encoding);
    struct paillier_terms *terms = &order->terms;

    TRY(paillier_kpi_read(&in, &terms->kpi));
    order->group = hermes_read_u32(&in);
    for (; in.rest.size > 0 && terms->holder_count <= PAILLIER_MAX_HOLDERS; terms->holder_count++)
        TRY(read_holder(order, deal->roll, &in));
    terms->holders = order->ids.data;
    terms->colluders = deal->colluders;
    terms->last_period = paillier_period_ended(&terms->kpi, deal->roll->not_after);
    TRY_IN(paillier_terms_check(terms), "%s, group %u", terms->kpi.name, order->group);
    return HERMES_OK;
}

static hermes_status make_key(struct order *order, const struct deal *deal)
{
    AUTO_BUFFER struct hermes_buffer primes = {.secret = true};
    AUTO_BUFFER struct hermes_buffer shares = {.secret = true};
    AUTO_BUFFER struct hermes_buffer charter = {0};
    AUTO_BUFFER struct hermes_buffer body = {0};

    TRY(paillier_primes_generate(order->terms.kpi.key_bits, true, &primes));
    TRY(paillier_charter_deal(&charter, &order->terms, hermes_buffer_bytes(&primes), &shares));
    hermes_write_u64(&body, deal->roll->serial);
    hermes_write_u32(&body, order->group);
    hermes_write_field32(&body, hermes_buffer_bytes(&charter));

    size_t size = shares.size / order->terms.holder_count;
    for (size_t i = 0; i < order->terms.holder_count; i++) {
        const uint8_t *share_key = order->share_keys.data + i * KEY_SIZE;
        hermes_write(&body, share_key, KEY_SIZE);
        uint8_t *box = hermes_write_space(&body, size + crypto_box_SEALBYTES);
        REQUIRE_MEMORY(box);
        REQUIRE(crypto_box_seal(box, shares.data + i * size, size, share_key) == 0, HERMES_ERR_VERIFY,
                "an offered key is invalid");
    }
    return document_write(&order->group_key, &group_key_type, &body, deal->authority);
}

static hermes_status work(void *context, __attribute__((unused)) size_t index)
{
    struct orders *orders = context;

    for (size_t next; !orders->failed && (next = orders->next++) < orders->count;) {
        hermes_status status = make_key(&orders->items[next], orders->deal);
        hermes_secret_wipe_stack();
        TRY(status);
        cli_progress("Making keys", ++orders->done, orders->count);
    }
    return HERMES_OK;
}

static void describe(struct hermes_buffer *out, const struct order *order, const struct roll *roll)
{
    const struct paillier_terms *terms = &order->terms;
    char last[PAILLIER_PERIOD_TEXT_SIZE];

    hermes_write_format(out, "%s, group %u: a key for the periods up to %s, which withstands %u colluders among\n",
                        terms->kpi.name, order->group, paillier_period_format(&terms->kpi, terms->last_period, last),
                        terms->colluders);
    for (size_t i = 0; i < terms->holder_count; i++)
        hermes_write_format(out, "  %s\n", roll_find(roll, terms->holders + i * KEY_SIZE)->name);
}

hermes_status dealer_answer(struct hermes_buffer *set, struct hermes_buffer *report, const struct deal *deal,
                            struct hermes_bytes request)
{
    CLEANUP(orders_free) struct orders orders = {.deal = deal};
    AUTO_BUFFER struct hermes_buffer roll = {0};
    AUTO_BUFFER struct hermes_buffer body = {0};
    struct hermes_reader in;

    TRY(document_read(&in, &key_request_type, request, deal->roll->provider.sign));
    while (in.rest.size > 0) {
        struct order *order = ARRAY_APPEND(orders.items, orders.count);
        REQUIRE_MEMORY(order);
        TRY(read_order(order, deal, hermes_read_field32(&in)));
    }
    TRY(threads_run(cli_cpu_count(), work, &orders, &orders.failed));

    TRY(roll_encode(&roll, deal->roll, deal->authority));
    hermes_write_field32(&body, hermes_buffer_bytes(&roll));
    for (size_t i = 0; i < orders.count; i++) {
        hermes_write_field32(&body, hermes_buffer_bytes(&orders.items[i].group_key));
        describe(report, &orders.items[i], deal->roll);
    }
    return document_write(set, &key_set_type, &body, deal->authority);
}
