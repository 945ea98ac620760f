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

    assert_ok(share_split(sharing->shares, NULL, key->scheme, key->primes, key->prime_count, sharing->shape));
    return sharing;
}

void sharing_free(struct sharing *sharing)
{
    for (unsigned i = 0; i <= INDEX_MAX; i++)
        share_release(sharing->shares[i]);
    free(sharing);
}

struct dealing *dealing_make(const struct sharing *old, index_set dealers, struct sharing_shape target)
{
    struct dealing *dealing = calloc(1, sizeof *dealing);

    require(dealing, "out of memory");
    dealing->key = old->key;
    dealing->dealers = dealers;
    dealing->target = target;
    foreach(dealer, dealers)
    {
        for (unsigned i = 0; i <= INDEX_MAX; i++)
            dealing->subshares[dealer][i].secret = true;
        assert_ok(share_deal(dealing->subshares[dealer], NULL, old->shares[dealer], dealer, dealers, target));
    }
    return dealing;
}

void dealing_free(struct dealing *dealing)
{
    for (unsigned dealer = 0; dealer <= INDEX_MAX; dealer++)
        for (unsigned i = 0; i <= INDEX_MAX; i++)
            hermes_buffer_free(&dealing->subshares[dealer][i]);
    free(dealing);
}

hermes_status dealing_receive(struct share **out, const struct dealing *dealing, unsigned index)
{
    struct hermes_bytes received[INDEX_MAX];
    size_t count = 0;

    foreach(dealer, dealing->dealers) received[count++] = hermes_buffer_bytes(&dealing->subshares[dealer][index]);
    return share_assemble(out, dealing->key->scheme, dealing->target.threshold, received, count);
}

struct sharing *dealing_finish(const struct dealing *dealing)
{
    struct sharing *sharing = sharing_begin(dealing->key, dealing->target);

    foreach(index, dealing->target.members) assert_ok(dealing_receive(&sharing->shares[index], dealing, index));
    return sharing;
}

struct sharing *sharing_reshare(const struct sharing *old, index_set members, unsigned threshold)
{
    index_set dealers = random_subset(old->shape.members, old->shape.threshold);
    AUTO(dealing_free) struct dealing *dealing = dealing_make(old, dealers, (struct sharing_shape){members, threshold});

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
