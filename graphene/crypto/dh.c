#include "crypto/dh.h"

#include <sodium.h>
#include <string.h>

#include "crypto/libraries.h"

#define OUTSIDE_GROUP "the peer's Diffie-Hellman value is not valid"
#define NO_GROUP "there is no Diffie-Hellman group %d"
#define WIPED "the key was wiped by fork()"

static hermes_status x25519_derive_public(struct graphene_dh_key *key)
{
    REQUIRE(crypto_scalarmult_base(key->public_value, key->secret) == 0, HERMES_ERR_SYSTEM,
            "cannot make an X25519 key");
    return HERMES_OK;
}

/* libsodium refuses the points of low order. */
static hermes_status x25519_agree(const struct graphene_dh_key *key, struct graphene_dh_job *jobs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (jobs[i].status == HERMES_OK && crypto_scalarmult(jobs[i].shared, key->secret, jobs[i].peer.data) != 0)
            jobs[i].status = HERMES_ERR_VERIFY;
    return HERMES_OK;
}

const struct graphene_group graphene_x25519 = {
    "25519",     crypto_scalarmult_SCALARBYTES, crypto_scalarmult_BYTES, crypto_scalarmult_BYTES, x25519_derive_public,
    x25519_agree};

size_t graphene_dh_public_size(enum graphene_dh dh)
{
    const struct graphene_group *group = graphene_group_of(&graphene_all_algorithms, dh);

    return group ? group->public_size : 0;
}

size_t graphene_dh_shared_size(enum graphene_dh dh)
{
    const struct graphene_group *group = graphene_group_of(&graphene_all_algorithms, dh);

    return group ? group->shared_size : 0;
}

static hermes_status make_key(struct graphene_dh_key **out, const struct graphene_group *group,
                              struct hermes_bytes secret, void *(*allocate)(size_t))
{
    REQUIRE(secret.size == 0 || secret.size == group->secret_size, HERMES_ERR_MALFORMED,
            "the Diffie-Hellman key has the wrong length");
    TRY(graphene_start_sodium());

    AUTO_SECRET struct graphene_dh_key *key = allocate(sizeof *key + group->public_size);
    REQUIRE_MEMORY(key);
    key->group = group;
    if (secret.size > 0)
        memcpy(key->secret, secret.data, secret.size);
    else
        randombytes_buf(key->secret, group->secret_size);
    TRY(group->derive_public(key));
    *out = TAKE(key);
    return HERMES_OK;
}

hermes_status graphene_dh_generate(struct graphene_dh_key **out, enum graphene_dh dh)
{
    const struct graphene_group *group = graphene_group_of(&graphene_all_algorithms, dh);

    REQUIRE(group, HERMES_ERR_INVALID, NO_GROUP, dh);
    return make_key(out, group, HERMES_BYTES(NULL, 0), hermes_secret_alloc_wipe_on_fork);
}

hermes_status graphene_dh_ephemeral(struct graphene_dh_key **out, const struct graphene_dh_key *like)
{
    return make_key(out, like->group, HERMES_BYTES(NULL, 0), hermes_secret_alloc_wipe_on_fork);
}

hermes_status graphene_dh_static(struct graphene_dh_key **out, const struct graphene_algorithms *algorithms,
                                 enum graphene_dh dh, struct hermes_bytes secret)
{
    const struct graphene_group *group = graphene_group_of(algorithms, dh);

    REQUIRE(group, HERMES_ERR_INVALID, NO_GROUP, dh);
    return make_key(out, group, secret, hermes_secret_alloc);
}

void graphene_dh_free(struct graphene_dh_key *key)
{
    hermes_secret_free(key);
}

struct hermes_bytes graphene_dh_public(const struct graphene_dh_key *key)
{
    return HERMES_BYTES(key->public_value, key->group ? key->group->public_size : 0);
}

hermes_status graphene_dh_compute(const struct graphene_dh_key *key, struct hermes_bytes peer, uint8_t *shared)
{
    struct graphene_dh_job job = {.peer = peer, .shared = shared};

    REQUIRE(key->group, HERMES_ERR_STALE, WIPED);
    REQUIRE(peer.size == key->group->public_size, HERMES_ERR_VERIFY, OUTSIDE_GROUP);
    TRY(key->group->agree(key, &job, 1));
    REQUIRE(job.status == HERMES_OK, job.status, OUTSIDE_GROUP);
    return HERMES_OK;
}

hermes_status graphene_dh_agree_batch(const struct graphene_dh_key *key, struct graphene_dh_job *jobs, size_t count)
{
    REQUIRE(key->group, HERMES_ERR_STALE, WIPED);
    for (size_t i = 0; i < count; i++) {
        struct hermes_bytes peer = jobs[i].peer;
        bool usable = peer.size == key->group->public_size && memcmp(peer.data, key->public_value, peer.size) != 0;
        jobs[i].status = usable ? HERMES_OK : HERMES_ERR_VERIFY;
    }
    return key->group->agree(key, jobs, count);
}

hermes_status graphene_dh_agree(const struct graphene_dh_key *key, struct hermes_bytes peer, uint8_t *shared)
{
    struct graphene_dh_job job = {.peer = peer, .shared = shared};

    TRY(graphene_dh_agree_batch(key, &job, 1));
    REQUIRE(job.status == HERMES_OK, job.status, OUTSIDE_GROUP);
    return HERMES_OK;
}
