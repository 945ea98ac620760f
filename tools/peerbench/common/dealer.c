#include "common/dealer.h"

#include <hermes/array.h>
#include <hermes/bytes.h>
#include <hermes/cli.h>
#include <hermes/clock.h>

#include "common/dealing.h"
#include "common/threads.h"

enum {
    PAST_MONTHS = 5 * PAILLIER_YEARLY /* how far back a key serves */
};

struct order {
    struct paillier_terms terms;
    uint32_t group;
    struct hermes_buffer ids, share_keys;
    struct hermes_buffer dealt_ids; /* of all the KPI's groups */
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
        hermes_buffer_free(&orders->items[i].dealt_ids);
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
    struct deal_record last;

    TRY(paillier_kpi_read(&in, &terms->kpi));
    order->group = hermes_read_u32(&in);
    for (; in.rest.size > 0 && terms->holder_count <= PAILLIER_MAX_HOLDERS; terms->holder_count++)
        TRY(read_holder(order, deal->roll, &in));
    terms->holders = order->ids.data;
    TRY(dealing_latest(&last, deal->roll, &terms->kpi, UINT32_MAX));
    terms->colluders = deal->colluders ? deal->colluders : last.colluders ? last.colluders : PAILLIER_MIN_COLLUDERS;
    terms->first_period = paillier_period_ended(&terms->kpi, hermes_unix_time()) - PAST_MONTHS;
    terms->last_period = paillier_period_ended(&terms->kpi, deal->roll->not_after);
    TRY_IN(paillier_terms_check(terms), "%s, group %u", terms->kpi.name, order->group);
    return HERMES_OK;
}

static bool same_kpi(const struct order *a, const struct order *b)
{
    return paillier_kpi_equal(&a->terms.kpi, &b->terms.kpi);
}

static size_t count_id(const struct hermes_buffer *ids, const uint8_t *id)
{
    size_t count = 0;

    for (size_t at = 0; at < ids->size; at += KEY_SIZE)
        count += memcmp(ids->data + at, id, KEY_SIZE) == 0;
    return count;
}

static hermes_status list_dealt_ids(struct order *order, const struct orders *orders)
{
    for (size_t i = 0; i < orders->count; i++)
        if (same_kpi(order, &orders->items[i]))
            write_bytes(&order->dealt_ids, hermes_buffer_bytes(&orders->items[i].ids));
    TRY(hermes_buffer_status(&order->dealt_ids));
    for (const uint8_t *id = order->ids.data; id < order->ids.data + order->ids.size; id += KEY_SIZE)
        REQUIRE(count_id(&order->dealt_ids, id) == 1, HERMES_ERR_DENIED, "%s is in two groups of %s",
                roll_find(orders->deal->roll, id)->name, order->terms.kpi.name);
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
    hermes_write_field32(&body, hermes_buffer_bytes(&order->dealt_ids));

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

static hermes_status describe(struct hermes_buffer *out, const struct order *order, const struct roll *roll)
{
    const struct paillier_terms *terms = &order->terms;
    char last[PAILLIER_PERIOD_TEXT_SIZE];

    hermes_write_format(out, "%s, group %u: a key for the periods up to %s, which withstands %u colluders among\n",
                        terms->kpi.name, order->group, paillier_period_format(&terms->kpi, terms->last_period, last),
                        terms->colluders);
    return roll_list_names(out, roll, hermes_buffer_bytes(&order->ids), "  ");
}

/* After a KPI's last group. The period that is running may have begun under the older keys. */
static hermes_status conclude_kpi(struct hermes_buffer *report, const struct order *order, struct roll *roll)
{
    const struct paillier_kpi *kpi = &order->terms.kpi;
    uint32_t next_to_begin = paillier_period_ended(kpi, hermes_unix_time()) + 2 * kpi->frequency;

    for (const struct roll_member *member = roll->members; member < roll->members + roll->count; member++)
        if (!member->revoked && count_id(&order->dealt_ids, member->keys.sign) == 0)
            hermes_write_format(report, "%s, in no group: %s\n", kpi->name, member->name);
    return dealing_record(roll, kpi, (struct deal_record){roll->serial, next_to_begin, order->terms.colluders});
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
    for (size_t i = 0; i < orders.count; i++)
        TRY(list_dealt_ids(&orders.items[i], &orders));
    TRY(threads_run(cli_cpu_count(), work, &orders, &orders.failed));
    for (size_t i = 0; i < orders.count; i++) {
        TRY(describe(report, &orders.items[i], deal->roll));
        if (i + 1 == orders.count || !same_kpi(&orders.items[i], &orders.items[i + 1]))
            TRY(conclude_kpi(report, &orders.items[i], deal->roll));
    }

    TRY(roll_encode(&roll, deal->roll, deal->authority));
    hermes_write_field32(&body, hermes_buffer_bytes(&roll));
    for (size_t i = 0; i < orders.count; i++)
        hermes_write_field32(&body, hermes_buffer_bytes(&orders.items[i].group_key));
    return document_write(set, &key_set_type, &body, deal->authority);
}
