#include "signers.h"

#include <sodium.h>

struct members *members_new(unsigned threshold, index_set indices)
{
    struct members *members = calloc(1, sizeof *members);
    struct scalar coefficients[INDEX_MAX];
    uint8_t seed[DERIVED_SIZE];
    struct point key;

    require(members && sodium_init() >= 0, "cannot start");
    DERIVE(seed, "test key", NUMBER_FIELD(threshold));
    derive_scalars(coefficients, threshold, seed);
    assert_ok(point_multiply_base(&key, &coefficients[0]));
    members->key = (struct key_params){.type = KEY_P256, .mode = SHARING_THRESHOLD, .size = P256_SCALAR_SIZE};
    memcpy(members->key.point, key.bytes, sizeof key.bytes);
    FOR_EACH_INDEX (i, indices) {
        scalar_evaluate(&members->shares[i], coefficients, threshold, i);
        members->signers[i] = (struct signer){&members->key, TEXT_BYTES("sharing"), i, &members->shares[i]};
    }
    return members;
}

void members_free(struct members *members)
{
    for (size_t i = 0; i < RUN_SLOTS; i++)
        for (size_t j = 0; j < RUN_SLOTS; j++)
            pairing_release(members->pairings[i][j]);
    free(members);
}

void members_pair(struct members *members, unsigned initiator, unsigned responder, const char *fresh,
                  struct hermes_buffer messages[3])
{
    AUTO(pairing_draft_free) struct pairing_draft *first = NULL;
    AUTO(pairing_draft_free) struct pairing_draft *second = NULL;

    pairing_release(members->pairings[initiator][responder]);
    pairing_release(members->pairings[responder][initiator]);
    assert_ok(pairing_offer(&first, &messages[0], &members->signers[initiator], responder, TEXT_BYTES(fresh)));
    assert_ok(pairing_answer(&second, &messages[1], &members->signers[responder], initiator, TEXT_BYTES(fresh),
                             hermes_buffer_bytes(&messages[0])));
    assert_ok(pairing_confirm(&members->pairings[initiator][responder], &messages[2], first,
                              hermes_buffer_bytes(&messages[1])));
    assert_ok(pairing_accept(&members->pairings[responder][initiator], second, hermes_buffer_bytes(&messages[2])));
}

void members_prepare(struct members *members, index_set set)
{
    FOR_EACH_INDEX (i, set) {
        FOR_EACH_INDEX (j, set & ~index_bit(i)) {
            struct hermes_buffer messages[3] = {0};

            if (!members->pairings[i][j])
                members_pair(members, i, j, "fresh", messages);
            members->pairings[i][j]->retired = false;
            for (size_t m = 0; m < COUNT_OF(messages); m++)
                hermes_buffer_free(&messages[m]);
        }
    }
}

struct signing *signing_new(struct members *members, index_set set)
{
    struct signing *signing = calloc(1, sizeof *signing);

    require(signing, "out of memory");
    members_prepare(members, set);
    signing->members = members;
    memset(signing->digest, 'd', sizeof signing->digest);
    signing->request =
        (struct run_request){set, TEXT_BYTES("client"), TEXT_BYTES("nonce"), ARRAY_BYTES(signing->digest)};
    return signing;
}

static void forget(struct signing *signing, unsigned member)
{
    run_free(TAKE(signing->runs[member]));
    for (size_t j = 0; j < RUN_SLOTS; j++) {
        hermes_buffer_free(&signing->round1[member][j]);
        hermes_buffer_free(&signing->round2[member][j]);
    }
}

void signing_free(struct signing *signing)
{
    for (unsigned i = 0; i < RUN_SLOTS; i++)
        forget(signing, i);
    free(signing);
}

void signing_commit(struct signing *signing, unsigned member, const char *fresh)
{
    forget(signing, member);
    assert_ok(run_new(&signing->runs[member], &signing->members->signers[member], &signing->request,
                      signing->members->pairings[member], TEXT_BYTES(fresh)));
    assert_ok(run_commit(signing->runs[member], signing->round1[member]));
}

static void deliver(struct hermes_bytes inbox[RUN_SLOTS], struct hermes_buffer sent[RUN_SLOTS][RUN_SLOTS],
                    unsigned member)
{
    for (size_t j = 0; j < RUN_SLOTS; j++)
        inbox[j] = hermes_buffer_bytes(&sent[j][member]);
}

hermes_status signing_receive(struct signing *signing, unsigned member)
{
    struct hermes_bytes inbox[RUN_SLOTS];

    deliver(inbox, signing->round1, member);
    return run_receive(signing->runs[member], inbox);
}

hermes_status signing_open(struct signing *signing, unsigned member)
{
    TRY(signing_receive(signing, member));
    TRY(run_judge(signing->runs[member]));
    return run_open(signing->runs[member], signing->round2[member]);
}

hermes_status signing_finish(struct signing *signing, unsigned member)
{
    struct hermes_bytes inbox[RUN_SLOTS];

    deliver(inbox, signing->round2, member);
    return run_finish(signing->runs[member], signing->partials[member], inbox);
}

void signing_commit_all(struct signing *signing, const char *fresh)
{
    FOR_EACH_INDEX (i, signing->request.signers)
        signing_commit(signing, i, fresh);
}

void signing_open_all(struct signing *signing)
{
    FOR_EACH_INDEX (i, signing->request.signers)
        assert_ok(signing_open(signing, i));
}

void signing_finish_all(struct signing *signing)
{
    FOR_EACH_INDEX (i, signing->request.signers)
        assert_ok(signing_finish(signing, i));
}

hermes_status signing_sum(uint8_t out[P256_SIGNATURE_SIZE], const struct signing *signing)
{
    struct hermes_bytes partials[INDEX_MAX];
    size_t count = 0;

    FOR_EACH_INDEX (i, signing->request.signers)
        partials[count++] = ARRAY_BYTES(signing->partials[i]);
    return signature_from_partials(out, &signing->members->key, signing->digest, partials, count);
}
