#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <hermes/bytes.h>

#include "internal.h"
#include "seat.h"

/* A bundle on its way into a copy of the key's state. */
struct intake {
    struct node *node;
    struct slot *slot; /* NULL for a key that is new here */
    const struct key_id *id;
    const struct bundle *bundle;
    struct key_state *next;
    bool changed;
};

static bool already_have(const struct envelope *held, struct hermes_bytes encoded)
{
    return encoded.size == 0 || (held && same_bytes(held->encoded, encoded));
}

static void alarm_if_rivals(const struct node *node, const struct slot *slot, const char *plural,
                            const struct stamp *winner, const struct envelope *loser)
{
    if (loser && winner->version == loser->stamp.version && stamp_compare(winner, &loser->stamp) != 0)
        report(node, slot, NODE_ALARM, "two %s have version %" PRIu64 ", and one is lost; check the latest changes",
               plural, winner->version);
}

static hermes_status absorb_admins(struct node *node, struct hermes_bytes encoded)
{
    const struct envelope *held = node->admins ? &node->admins->envelope : NULL;
    AUTO(admins_release) struct admins *admins = NULL;

    if (already_have(held, encoded))
        return HERMES_OK;
    TRY(admins_parse(&admins, &node->root, encoded));
    if (held && stamp_compare(&admins->envelope.stamp, &held->stamp) <= 0)
        return HERMES_OK;
    TRY_IN(governance_save(node, admins, NULL), "cannot store the admin list");
    alarm_if_rivals(node, NULL, "admin lists", &admins->envelope.stamp, held);
    admins_release(node->admins);
    node->admins = TAKE(admins);
    node->io.publish_admins(node->io.context, node->admins);
    report_admins(node);
    return HERMES_OK;
}

/* What a removed admin signed stays in force here, but cannot be passed on until another admin has signed it. */
static bool signed_anew(const struct node *node, const struct envelope *held, const struct envelope *offered)
{
    return stamp_compare(&offered->stamp, &held->stamp) == 0 && admins_vouch(node->admins, held) != HERMES_OK &&
           admins_vouch(node->admins, offered) == HERMES_OK;
}

static void replace_roster(struct intake *intake, struct roster **place, struct roster *roster)
{
    roster_replace(place, roster);
    intake->changed = true;
}

static void take_new_signature(struct intake *intake, struct roster *roster)
{
    struct key_state *next = intake->next;

    if (next->roster && signed_anew(intake->node, &next->roster->envelope, &roster->envelope))
        replace_roster(intake, &next->roster, roster);
    if (next->floor_roster && signed_anew(intake->node, &next->floor_roster->envelope, &roster->envelope))
        replace_roster(intake, &next->floor_roster, roster);
}

static hermes_status parse_roster(struct roster **out, const struct intake *intake, struct hermes_bytes encoded)
{
    TRY(roster_parse(out, &intake->node->root, encoded));
    REQUIRE(key_id_equal(&(*out)->key_id, intake->id), HERMES_ERR_INVALID, "the roster is that of another key");
    return HERMES_OK;
}

static void erase_for_deletion(struct key_state *next)
{
    key_state_erase_below(next,
                          &(struct sharing_id){.roster_version = UINT64_MAX, .epoch = UINT64_MAX, .verifiable = true});
    certificate_release(TAKE(next->floor));
    roster_release(TAKE(next->floor_roster));
    next->seat.lost = false;
    next->seat.deleted_in = next->roster->envelope.stamp.version;
}

static hermes_status take_roster(struct intake *intake)
{
    struct key_state *next = intake->next;
    const struct envelope *held = next->roster ? &next->roster->envelope : NULL;
    AUTO(roster_release) struct roster *roster = NULL;

    if (already_have(held, intake->bundle->roster))
        return HERMES_OK;
    TRY(parse_roster(&roster, intake, intake->bundle->roster));
    if (held && stamp_compare(&roster->envelope.stamp, &held->stamp) <= 0) {
        take_new_signature(intake, roster);
        return HERMES_OK;
    }
    TRY_IN(admins_vouch(intake->node->admins, &roster->envelope), "the roster of %s is refused", roster->name);
    alarm_if_rivals(intake->node, intake->slot, "rosters", &roster->envelope.stamp, held);
    replace_roster(intake, &next->roster, roster);
    if (roster->count == 0)
        erase_for_deletion(next);
    return HERMES_OK;
}

static hermes_status take_policy(struct intake *intake)
{
    struct key_state *next = intake->next;
    const struct envelope *held = next->policy ? &next->policy->envelope : NULL;
    AUTO(policy_release) struct policy *policy = NULL;
    AUTO(policy_release) struct policy *merged = NULL;

    if (already_have(held, intake->bundle->policy))
        return HERMES_OK;
    REQUIRE(next->roster, HERMES_ERR_NOT_FOUND, "this node does not have the key");
    TRY(policy_parse_warily(&policy, &intake->node->root, intake->node->admins, intake->bundle->policy));
    REQUIRE(key_id_equal(&policy->key_id, intake->id), HERMES_ERR_INVALID, "the policy is that of another key");
    bool anew = held && signed_anew(intake->node, held, &policy->envelope);
    if (!held || policy->envelope.stamp.version > held->stamp.version)
        TRY_IN(admins_vouch(intake->node->admins, &policy->envelope), "the policy of %s is refused",
               next->roster->name);
    TRY(policy_update(&merged, anew ? NULL : next->policy, policy, intake->node->admins));
    if (held && !anew && stamp_compare(&merged->envelope.stamp, &held->stamp) == 0)
        return HERMES_OK;
    REQUIRE(merged->envelope.encoded.size <= POLICY_MAX_SIZE, HERMES_ERR_LIMIT,
            "the policies of %s are too large to merge; any 'hermes grant' for the key joins them", next->roster->name);
    policy_release(next->policy);
    next->policy = TAKE(merged);
    intake->changed = true;
    return HERMES_OK;
}

/* The name of a sharing of format 1 does not fix its shares, so a pending one has to be tested. */
static bool fits_test_values(const struct record *record, const struct certificate *certificate)
{
    uint8_t own[TEST_VALUE_MAX_SIZE];
    struct partial values[INDEX_MAX] = {{record->index, own}};
    size_t count = 1;

    for (size_t i = 0; count < record->threshold; i++)
        if (certificate->acks[i].index != record->index)
            values[count++] = (struct partial){certificate->acks[i].index, certificate->acks[i].proof.data};
    return share_test(record->share, proof_context(&record->id), own) != HERMES_OK ||
           sharing_check(record->scheme, proof_context(&record->id), record->threshold, values, count) !=
               HERMES_ERR_VERIFY;
}

/* The new floor, the next seat key and the erasure reach the disk in one write. */
static hermes_status commit(struct intake *intake, struct certificate *certificate, struct roster *roster)
{
    struct key_state *next = intake->next;

    TRY(seat_follow(next, &intake->node->identity->public, certificate, roster));
    replace_roster(intake, &next->floor_roster, roster);
    certificate_release(next->floor);
    next->floor = certificate_keep(certificate);
    key_state_erase_below(next, &certificate->id);

    const struct record *own = key_state_active(next);
    if (own && !certificate->id.verifiable && !fits_test_values(own, certificate)) {
        report(intake->node, intake->slot, NODE_ALARM, "its share of epoch %" PRIu64 " does not fit the certified ones",
               certificate->id.epoch);
        key_state_erase(next, own);
    }
    return HERMES_OK;
}

static hermes_status find_roster(struct roster **out, const struct intake *intake, struct roster *offered,
                                 const struct stamp *stamp)
{
    const struct key_state *next = intake->next;

    if (roster_has_stamp(next->roster, stamp)) {
        *out = next->roster;
    } else if (roster_has_stamp(next->floor_roster, stamp)) {
        *out = next->floor_roster;
    } else {
        REQUIRE(roster_has_stamp(offered, stamp) && stamp_compare(stamp, &next->roster->envelope.stamp) < 0,
                HERMES_ERR_NOT_FOUND, "this node lacks the certificate's roster");
        TRY_IN(admins_vouch(intake->node->admins, &offered->envelope), "the certificate's roster is refused");
        *out = offered;
    }
    return HERMES_OK;
}

static hermes_status take_certificate(struct intake *intake)
{
    const struct key_state *next = intake->next;
    AUTO(roster_release) struct roster *offered = NULL;
    AUTO(certificate_release) struct certificate *certificate = NULL;
    AUTO(scheme_release) struct scheme *scheme = NULL;
    struct roster *roster;

    if (!already_have(next->floor_roster ? &next->floor_roster->envelope : NULL, intake->bundle->floor_roster)) {
        TRY(parse_roster(&offered, intake, intake->bundle->floor_roster));
        take_new_signature(intake, offered);
    }
    if (intake->bundle->certificate.size == 0)
        return HERMES_OK;
    REQUIRE(next->roster, HERMES_ERR_NOT_FOUND, "this node does not have the key");
    TRY(certificate_parse(&certificate, intake->bundle->certificate));
    if (next->roster->count == 0 || (next->floor && sharing_id_compare(&certificate->id, &next->floor->id) <= 0))
        return HERMES_OK;

    TRY(find_roster(&roster, intake, offered, &certificate->header.roster));
    TRY(slot_scheme(&scheme, intake->slot, &roster->params));
    const struct digest digest = certificate_digest(certificate);
    if (!intake->slot || !digest_equal(&digest, &intake->slot->own_certificate))
        TRY(certificate_verify(certificate, roster, scheme));
    return commit(intake, certificate, roster);
}

static void act_on_changes(struct node *node, struct slot *slot, const struct key_state *before)
{
    const struct key_state *state = slot->state;
    bool new_roster = !before || !roster_has_stamp(before->roster, &state->roster->envelope.stamp);
    bool new_floor = state->floor != (before ? before->floor : NULL);

    report_changes(node, slot, before);
    if (!new_roster && !new_floor)
        return;
    parts_drop(slot, HERMES_NEVER);
    attempt_overtaken(node, slot);
    slot->pause_reason[0] = '\0';
    if (new_roster) {
        slot->setbacks = 0;
        slot->resting = 0;
        disputes_forget(&slot->disputes, EVERYBODY);
    } else if (!state->floor || !roster_has_stamp(before->floor_roster, &state->floor->header.roster)) {
        disputes_forget(&slot->disputes, LEAVERS);
    }
    if (new_floor)
        slot_note_floor(slot, state);
    if (new_floor && state->floor) {
        slot->commits++;
        schedule_after_commit(node, slot);
    } else {
        schedule_next(node, slot);
    }
}

static hermes_status store(struct intake *intake, const struct channel_key *from)
{
    struct node *node = intake->node;
    const struct admin *sender = admins_find(node->admins, from);
    bool from_admin = sender && sender->role == ROLE_ADMIN;

    /* Or anybody could fill this node with the keys of others. */
    if (!intake->slot && !from_admin && !key_state_member(intake->next, own_key(node)))
        return HERMES_OK;

    AUTO(key_state_release) struct key_state *before = intake->slot ? key_state_keep(intake->slot->state) : NULL;
    TRY(slot_save(node, &intake->slot, intake->next));
    act_on_changes(node, intake->slot, before);
    return HERMES_OK;
}

hermes_status absorb(struct node *node, const struct key_id *id, const struct bundle *bundle,
                     const struct channel_key *from)
{
    static hermes_status (*const steps[])(struct intake *) = {take_roster, take_policy, take_certificate};
    struct slot *slot = slot_find(node, id);
    AUTO(key_state_release) struct key_state *next = NULL;

    TRY(absorb_admins(node, bundle->admins));
    TRY(key_state_copy(&next, slot ? slot->state : NULL));

    /* One refused object must not hold back the others: a revocation may travel with it. */
    struct intake intake = {.node = node, .slot = slot, .id = id, .bundle = bundle, .next = next};
    hermes_status first = HERMES_OK;
    char reason[256];
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        hermes_status status = steps[i](&intake);
        if (status != HERMES_OK && first == HERMES_OK) {
            first = status;
            snprintf(reason, sizeof reason, "%s", hermes_error_message());
        }
    }
    if (intake.changed)
        TRY(store(&intake, from));
    REQUIRE(first == HERMES_OK, first, "%s", reason);
    return HERMES_OK;
}
