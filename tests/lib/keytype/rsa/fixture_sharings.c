#include <sodium.h>

#include <hermes/clock.h>

#include "fixture.h"

index_set first_members(unsigned count)
{
    return (index_set)(((uint64_t)1 << count) - 1);
}

index_set random_subset(index_set set, unsigned count)
{
    while (index_count(set) > count)
        set &= ~index_bit(1 + randombytes_uniform(INDEX_MAX));
    return set;
}

static struct sharing *sharing_begin(struct test_key *key, struct sharing_shape shape)
{
    static uint64_t serial;
    struct sharing *sharing = calloc(1, sizeof *sharing);

    require(sharing, "out of memory");
    *sharing = (struct sharing){.key = key, .shape = shape};
    serial++;
    memcpy(sharing->label + SHARING_LABEL_SIZE - sizeof serial, &serial, sizeof serial);
    return sharing;
}

struct sharing *sharing_split(struct test_key *key, index_set members, unsigned threshold)
{
    struct sharing *sharing = sharing_begin(key, (struct sharing_shape){members, threshold});

    assert_ok(share_split(sharing->shares, key->commits ? &sharing->commitments : NULL, key->scheme, key->primes,
                          key->prime_count, sharing->shape));
    return sharing;
}

void sharing_free(struct sharing *sharing)
{
    for (unsigned i = 0; i <= INDEX_MAX; i++)
        share_release(sharing->shares[i]);
    hermes_buffer_free(&sharing->commitments);
    free(sharing);
}

struct committed sharing_committed(const struct sharing *sharing)
{
    return (struct committed){sharing->shape, hermes_buffer_bytes(&sharing->commitments)};
}

void share_number(mpz_t out, const struct share *share)
{
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};

    share_encode(&encoded, share);
    assert_ok(hermes_buffer_status(&encoded));
    number_read(out, encoded.data, encoded.size);
}

struct test_dealing *dealing_make(const struct sharing *old, index_set dealers, struct sharing_shape target)
{
    struct test_dealing *dealing = calloc(1, sizeof *dealing);

    require(dealing, "out of memory");
    dealing->key = old->key;
    dealing->dealers = dealers;
    dealing->target = target;
    foreach(dealer, dealers)
    {
        for (unsigned i = 0; i <= INDEX_MAX; i++)
            dealing->subshares[dealer][i].secret = true;
        assert_ok(share_deal(dealing->subshares[dealer], old->key->commits ? &dealing->commitments[dealer] : NULL,
                             old->shares[dealer], dealer, dealers, target));
    }
    return dealing;
}

void dealing_free(struct test_dealing *dealing)
{
    for (unsigned dealer = 0; dealer <= INDEX_MAX; dealer++) {
        for (unsigned i = 0; i <= INDEX_MAX; i++)
            hermes_buffer_free(&dealing->subshares[dealer][i]);
        hermes_buffer_free(&dealing->commitments[dealer]);
    }
    free(dealing);
}

hermes_status dealing_receive(struct share **out, const struct test_dealing *dealing, unsigned index)
{
    struct hermes_bytes received[INDEX_MAX];
    size_t count = 0;

    foreach(dealer, dealing->dealers) received[count++] = hermes_buffer_bytes(&dealing->subshares[dealer][index]);
    return share_assemble(out, dealing->key->scheme, dealing->target.threshold, received, count);
}

struct sharing *dealing_finish(const struct test_dealing *dealing)
{
    struct sharing *sharing = sharing_begin(dealing->key, dealing->target);
    struct hermes_bytes dealt[INDEX_MAX];
    size_t count = 0;

    FOR_EACH_INDEX (dealer, dealing->dealers)
        dealt[count++] = hermes_buffer_bytes(&dealing->commitments[dealer]);
    if (dealing->key->commits)
        assert_ok(commitments_combine(&sharing->commitments, dealing->key->scheme, dealing->target, dealt, count));
    foreach(index, dealing->target.members) assert_ok(dealing_receive(&sharing->shares[index], dealing, index));
    return sharing;
}

struct subshare dealing_subshare(const struct test_dealing *dealing, const struct committed *parent, unsigned dealer,
                                 unsigned receiver)
{
    return (struct subshare){.parent = parent,
                             .dealers = dealing->dealers,
                             .dealer = dealer,
                             .dealt = {dealing->target, hermes_buffer_bytes(&dealing->commitments[dealer])},
                             .receiver = receiver,
                             .value = hermes_buffer_bytes(&dealing->subshares[dealer][receiver])};
}

struct sharing *sharing_reshare(const struct sharing *old, index_set members, unsigned threshold)
{
    index_set dealers = random_subset(old->shape.members, old->shape.threshold);
    AUTO(dealing_free)
    struct test_dealing *dealing = dealing_make(old, dealers, (struct sharing_shape){members, threshold});

    return dealing_finish(dealing);
}

hermes_status sharing_check_all(const struct sharing *sharing)
{
    static uint8_t blocks[INDEX_MAX][KEY_MAX_SIZE];
    struct hermes_bytes context = HERMES_BYTES(sharing->label, sizeof sharing->label);
    struct partial values[INDEX_MAX];
    size_t count = 0;

    foreach(index, sharing->shape.members)
    {
        assert_ok(share_test(sharing->shares[index], context, blocks[count]));
        values[count] = (struct partial){index, blocks[count]};
        count++;
    }
    return sharing_check(sharing->key->scheme, context, sharing->shape.threshold, values, count);
}

struct combiner_reply sharing_reply(const struct sharing *sharing, unsigned index, const uint8_t *x, uint8_t *partial)
{
    struct combiner_reply reply = {.node = index,
                                   .threshold = sharing->shape.threshold,
                                   .index = index,
                                   .value = HERMES_BYTES(partial, sharing->key->params.size)};

    memcpy(reply.sharing, sharing->label, sizeof reply.sharing);
    assert_ok(share_apply(sharing->shares[index], &partial, &x, 1));
    return reply;
}

void sharing_root(uint8_t *y, const struct sharing *sharing, index_set members, const uint8_t *x)
{
    AUTO(combiner_free) struct combiner *combiner = NULL;
    uint8_t partial[KEY_MAX_SIZE];

    assert_ok(combiner_new(&combiner, sharing->key->scheme, x));
    foreach(index, members)
    {
        struct combiner_reply reply = sharing_reply(sharing, index, x, partial);
        assert_ok(combiner_add(combiner, &reply));
    }
    assert_ok(combiner_solve(combiner, y, HERMES_NEVER));
}
