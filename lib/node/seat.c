#include "seat.h"

#include <sodium.h>
#include <string.h>

/* A rival certificate may list a key that this node has long moved on from: the one that the rival's makers last saw.
 * So besides the most recent keys, the node keeps those that were current when each other member last took part.
 * But a member that is away would also deal to those keys, so they are kept only where a rival can come about. */
enum {
    RECENT_KEYS = 8,
    RECENT_KEYS_IF_FORKABLE = 100, /* while a quorum is absent, and may go on from any floor unseen */
    WITNESSED_KEYS = 4,            /* the next, the listed one, and those of the floor's parent and of a rival */
    HANDED_ON_BELOW = 64,          /* keys; or members that come and go would crowd out the oldest */
};

#define FORMER_MEMBERS (UINT64_C(1) << INDEX_MAX)

static hermes_status copy_keys(struct seat_key **out, const struct seat *seat, size_t free_places)
{
    *out = hermes_secret_alloc((free_places + seat->count) * sizeof **out);
    REQUIRE_MEMORY(*out);
    if (seat->count > 0)
        memcpy(*out + free_places, seat->keys, seat->count * sizeof **out);
    return HERMES_OK;
}

hermes_status seat_copy(struct seat *out, const struct seat *seat)
{
    struct seat copy = *seat;

    if (seat->keys)
        TRY(copy_keys(&copy.keys, seat, 0));
    *out = copy;
    return HERMES_OK;
}

hermes_status seat_add_key(struct seat *seat)
{
    struct seat_key *keys;

    TRY(copy_keys(&keys, seat, 1));
    randombytes_buf(keys->seed, sizeof keys->seed);
    keys->public = signing_key_of(keys->seed);
    hermes_secret_free(seat->keys);
    seat->keys = keys;
    seat->count++;
    return HERMES_OK;
}

static struct seat_key *find_key(const struct seat *seat, const struct signing_key *public)
{
    for (size_t i = 0; i < seat->count; i++)
        if (signing_key_equal(&seat->keys[i].public, public))
            return &seat->keys[i];
    return NULL;
}

/* Afterwards the first key is one that no certificate has listed, and the second is the listed one. */
static hermes_status rotate(struct seat *seat, const struct signing_key *listed)
{
    struct seat_key *key = find_key(seat, listed);

    if (seat->count == 0 || key == seat->keys)
        return seat_add_key(seat);
    if (key) {
        struct seat_key moved = *key;
        memmove(seat->keys + 2, seat->keys + 1, (size_t)(key - seat->keys - 1) * sizeof *key);
        seat->keys[1] = moved;
        sodium_memzero(&moved, sizeof moved);
    }
    return HERMES_OK;
}

/* Those who leave together count as one witness, in place of those who left before. */
static void renumber_witnesses(struct seat *seat, const struct roster *from, const struct roster *to)
{
    uint64_t new_bit[INDEX_MAX + 1];
    uint64_t leavers = 0;

    for (unsigned index = 1; index <= INDEX_MAX; index++) {
        const struct member *was = roster_at(from, index);
        const struct member *is = was ? roster_find(to, &was->identity.channel) : NULL;
        new_bit[index] = is ? index_bit(is->index) : FORMER_MEMBERS;
        leavers |= was && !is ? FORMER_MEMBERS : 0;
    }
    for (size_t i = 0; i < seat->count; i++) {
        uint64_t before = seat->keys[i].witnesses;
        seat->keys[i].witnesses = (before & FORMER_MEMBERS & ~leavers) | (i < WITNESSED_KEYS ? leavers : 0);
        for (unsigned index = 1; index <= INDEX_MAX; index++)
            seat->keys[i].witnesses |= before & index_bit(index) ? new_bit[index] : 0;
    }
}

static index_set members_that_moved(const struct key_state *state, const struct certificate *certificate,
                                    const struct roster *roster)
{
    index_set moved = 0;

    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];
        struct signing_key before = certificate_seat(state->floor, state->floor_roster, member);
        moved |= signing_key_equal(&before, &certificate->seats.keys[i]) ? 0 : index_bit(member->index);
    }
    return moved;
}

/* A member that is back from an absence may have made a fork meanwhile, and left it to those who are still away. */
static void hand_on_witnessed(struct seat *seat, index_set present, const struct roster *roster)
{
    index_set absent = roster_indices(roster) & ~present;
    uint64_t returning = 0;
    size_t witnessed = 0;

    for (size_t i = WITNESSED_KEYS + 1; i < seat->count; i++) {
        returning |= seat->keys[i].witnesses & present;
        witnessed += seat->keys[i].witnesses != 0;
    }
    if (index_count(absent) < roster->threshold || witnessed >= HANDED_ON_BELOW)
        return;
    for (size_t i = 0; i < seat->count; i++)
        seat->keys[i].witnesses |= seat->keys[i].witnesses & returning ? absent : 0;
}

/* A rival needs k holders of one old sharing. */
static bool may_leave_dealers_behind(const struct key_state *state, const struct certificate *certificate,
                                     const struct roster *roster)
{
    return roster->count - roster->quorum >= roster->threshold ||
           key_state_floor(state).roster_version != certificate->id.roster_version;
}

static index_set members_without_keys(const struct seat *seat, const struct roster *roster)
{
    index_set members = roster_indices(roster);

    for (size_t i = 0; i < seat->count; i++)
        members &= ~(index_set)seat->keys[i].witnesses;
    return members;
}

static void forget_unwitnessed(struct seat *seat, const struct roster *roster, index_set present,
                               index_set new_witnesses)
{
    bool quorum_absent = index_count(roster_indices(roster) & ~present) >= roster->quorum;
    size_t recent = quorum_absent ? RECENT_KEYS_IF_FORKABLE : RECENT_KEYS;
    size_t kept = 0;

    for (size_t i = 0; i < seat->count; i++) {
        struct seat_key *key = &seat->keys[i];
        key->witnesses = (key->witnesses & ~(uint64_t)present) | (i < WITNESSED_KEYS ? new_witnesses : 0);
        if (i < recent || (key->witnesses && kept < SEAT_KEYS_MAX))
            memmove(&seat->keys[kept++], key, sizeof *key);
    }
    if (kept < seat->count)
        sodium_memzero(seat->keys + kept, (seat->count - kept) * sizeof *seat->keys);
    seat->count = kept;
}

static bool split_anew(const struct key_state *state, const struct certificate *certificate)
{
    for (size_t i = 0; i < state->record_count; i++)
        if (state->records[i].coordinator == 0 && state->records[i].id.roster_version == certificate->id.roster_version)
            return true;
    return false;
}

/* Every key and every share is on disk before it is offered or acked, so no crash or failed write ends here. */
static hermes_status check_seat(const struct key_state *state, const struct certificate *certificate,
                                const struct member *self, const struct signing_key *listed)
{
    bool acked = certificate->holders & index_bit(self->index);
    bool erased_by_admin = certificate->id.roster_version < state->seat.deleted_in;

    /* A deletion leaves no floor, so anybody can replay a certificate whose key is long forgotten. */
    REQUIRE(erased_by_admin || find_key(&state->seat, listed) || signing_key_equal(listed, &self->identity.signing),
            HERMES_ERR_VERIFY, "the certificate lists a seat key that this node never made");
    REQUIRE(!acked || erased_by_admin || key_state_record(state, &certificate->id), HERMES_ERR_VERIFY,
            "the certificate has this node's ack for a share that it never had");
    REQUIRE(!state->seat.lost || split_anew(state, certificate), HERMES_ERR_VERIFY, "no admin has acted yet");
    return HERMES_OK;
}

hermes_status seat_follow(struct key_state *state, const struct identity *self, const struct certificate *certificate,
                          const struct roster *roster)
{
    const struct member *member = roster_find(roster, &self->channel);
    struct seat *seat = &state->seat;

    if (!certificate->id.verifiable)
        return HERMES_OK;
    if (member) {
        struct signing_key listed = certificate_seat(certificate, roster, member);
        TRY(rotate(seat, &listed));
        seat->lost = check_seat(state, certificate, member, &listed) != HERMES_OK;
    } else {
        seat->lost = false;
    }

    /* Across a fork, a seat may differ from the floor's because its member has been away. */
    bool follows_floor = state->floor && sharing_id_compare(&certificate->header.parent, &state->floor->id) == 0;
    index_set moved = members_that_moved(state, certificate, roster);
    index_set present = certificate->holders | (follows_floor ? moved : 0);

    renumber_witnesses(seat, state->floor_roster, roster);
    hand_on_witnessed(seat, present, roster);
    index_set new_witnesses = moved | present | members_without_keys(seat, roster);
    forget_unwitnessed(seat, roster, present, may_leave_dealers_behind(state, certificate, roster) ? new_witnesses : 0);
    return HERMES_OK;
}

hermes_status seat_sign(uint8_t signature[SIGNATURE_SIZE], const struct key_state *state,
                        const struct secret_identity *self, const char *label, const struct hermes_bytes *parts,
                        size_t count)
{
    struct signing_key listed =
        certificate_seat(state->floor, state->floor_roster, &(struct member){.identity = self->public});
    const struct seat_key *key = find_key(&state->seat, &listed);

    if (!key && !signing_key_equal(&listed, &self->public.signing))
        return FAIL(HERMES_ERR_NOT_FOUND, "this node lacks its seat key");
    seed_sign(signature, key ? key->seed : self->signing_seed, label, parts, count);
    return HERMES_OK;
}

bool seat_signed(const uint8_t signature[SIGNATURE_SIZE], const struct key_state *state, const struct member *signer,
                 const char *label, const struct hermes_bytes *parts, size_t count)
{
    struct signing_key listed = certificate_seat(state->floor, state->floor_roster, signer);

    return signature_valid(signature, &listed, label, parts, count);
}
