#include <hermes/bytes.h>

#include "attacker.h"
#include "node/part.h"
#include "numbers.h"

static bool builds_on_floor_of(const struct machine *machine, const struct header *header)
{
    const struct key_state *state = machine->published;

    return state && state->floor && sharing_id_compare(&header->parent, &state->floor->id) == 0 &&
           stamp_compare(&header->roster, &state->roster->envelope.stamp) == 0;
}

static const struct part *part_in(const struct machine *machine, const struct header *header)
{
    const struct digest digest = header_digest(header);
    const struct part *part;

    if (!builds_on_floor_of(machine, header))
        return NULL;
    LIST_FOREACH (part, &slot_find(machine->node, &header->key_id)->parts, link)
        if (digest_equal(&part->digest, &digest))
            return part;
    return NULL;
}

void kept_subshare_free(struct kept_subshare *kept)
{
    hermes_buffer_free(&kept->dealing);
    hermes_buffer_free(&kept->opened);
}

bool open_subshare(struct kept_subshare *kept, const struct machine *machine, const struct intercepted *step)
{
    const struct part *part = part_in(machine, &step->header);
    struct hermes_reader in = step->rest;

    if (!part || !part->box_secret)
        return false;
    kept_subshare_free(kept);
    write_bytes(&kept->dealing, hermes_read_field16(&in));
    kept->subshare = (struct signed_subshare){.dealer = index_of(step->from, machine->published->floor_roster),
                                              .dealing.encoded = hermes_buffer_bytes(&kept->dealing)};
    return subshare_open(&kept->subshare, &kept->opened, hermes_read_rest(&in), &part->offer, part->box_secret) ==
           HERMES_OK;
}

/* ---- As a dealer ---- */

struct dealt {
    struct hermes_buffer dealing;
    uint8_t *first_commitment;
    struct hermes_buffer values[INDEX_MAX + 1];
};

static void dealt_free(struct dealt *dealt)
{
    hermes_buffer_free(&dealt->dealing);
    for (unsigned index = 0; index <= INDEX_MAX; index++)
        hermes_buffer_free(&dealt->values[index]);
}

static void deal_honestly(struct dealt *dealt, struct machine *dealer, const struct header *header,
                          const struct seats *seats)
{
    const struct key_state *state = dealer->published;
    const struct record *own = key_state_active(state);
    const struct stamp policy = key_state_policy(state);

    for (unsigned index = 0; index <= INDEX_MAX; index++)
        dealt->values[index].secret = true;
    dealing_begin(&dealt->dealing, &policy, seats);

    size_t start = dealt->dealing.size;
    MUST(dealer->world, share_deal(dealt->values, &dealt->dealing, own->share, own->index, header->dealers,
                                   roster_shape(state->roster)));
    dealt->first_commitment = dealt->dealing.data + start;
}

static void add_to(struct hermes_buffer *value, const mpz_t amount, unsigned times)
{
    AUTO_MPZ(number);

    number_read(number, value->data, value->size);
    mpz_addmul_ui(number, amount, times);
    number_write(value->data, value->size, number);
}

static void spoil_rsa(struct dealt *dealt, struct world *world, const struct roster *roster, enum trick trick,
                      unsigned target)
{
    AUTO_MPZ(modulus);
    AUTO_MPZ(g);
    AUTO_MPZ(commitment);
    AUTO_MPZ(amount);

    public_numbers(modulus, g, commitment, world);
    number_read(commitment, dealt->first_commitment, world->params.size);
    if (trick == HUGE_MASKS) { /* every sub-share fits its commitments, but no share is in range */
        mpz_setbit(amount, scheme_share_bits(world->scheme, roster->threshold));
        mpz_powm(g, g, amount, modulus);
        mpz_mul(commitment, commitment, g);
        mpz_mul(amount, amount, world->scheme->rsa->delta);
    } else if (trick == NEGATED_COMMITMENTS) {
        mpz_neg(commitment, commitment);
    } else if (trick == INEXACT_VALUE) {
        mpz_set_ui(amount, 1);
    } else if (trick == WRONG_VALUE || trick == WRONG_SHARE) {
        mpz_set(amount, world->scheme->rsa->delta);
    }
    mpz_mod(commitment, commitment, modulus);
    number_write(dealt->first_commitment, world->params.size, commitment);
    FOR_EACH_INDEX (index, roster_indices(roster))
        add_to(&dealt->values[index], amount, trick == HUGE_MASKS ? index : trick == WRONG_SHARE || index == target);
}

static void spoil_p256(struct dealt *dealt, struct world *world, const struct roster *roster, enum trick trick,
                       unsigned target)
{
    struct scalar factor = scalar_of(1);
    struct point point;

    if (trick == HUGE_MASKS) { /* a polynomial of too high a degree, which every sub-share fits */
        MUST(world, point_multiply_base(&point, &factor));
        hermes_write(&dealt->dealing, point.bytes, sizeof point.bytes);
    } else if (trick == NEGATED_COMMITMENTS) {
        scalar_negate(&factor, &factor);
        MUST(world, point_parse(&point, dealt->first_commitment));
        MUST(world, point_multiply(&point, &factor, &point));
        memcpy(dealt->first_commitment, point.bytes, sizeof point.bytes);
    }
    FOR_EACH_INDEX (index, roster_indices(roster)) {
        uint8_t *bytes = dealt->values[index].data;
        struct scalar amount =
            scalar_of(trick == HUGE_MASKS || trick == WRONG_SHARE || (trick == WRONG_VALUE && index == target));
        struct scalar value;
        factor = scalar_of(index);
        for (unsigned degree = 0; trick == HUGE_MASKS && degree < roster->threshold; degree++)
            scalar_multiply(&amount, &amount, &factor);
        scalar_reduce(&value, bytes);
        scalar_add(&value, &value, &amount);
        scalar_write(bytes, &value);
        if (trick == INEXACT_VALUE && index == target) /* above the order */
            memset(bytes, 0xff, P256_SCALAR_SIZE / 2);
    }
}

static void seal_as(struct hermes_buffer *request, struct machine *dealer, const struct header *header,
                    const struct offers *offers, struct signed_subshare subshare)
{
    const struct digest digest = header_digest(header);

    subshare.dealer = index_of(dealer, dealer->published->floor_roster);
    MUST(dealer->world, subshare_sign(&subshare, dealer->published, &dealer->identity, &digest));
    MUST(dealer->world, subshare_seal(request, &subshare, header, &offers->at[subshare.receiver]));
}

static void deal_falsely(struct attacker *attacker, const struct intercepted *step, enum trick trick)
{
    struct machine *dealer = step->to;
    const struct roster *roster = dealer->published->roster;
    unsigned target = index_of(attacker->target, roster);
    struct hermes_reader in = step->rest;
    struct offers offers = {0};
    CLEANUP(dealt_free) struct dealt dealt = {0};
    CLEANUP(dealt_free) struct dealt other = {0};

    offers_read(&offers, &in);
    offers.at[target].next_seat.bytes[0] ^= trick == OTHER_SEATS || trick == USURP_SEAT;

    const struct seats seats = seats_after(dealer->published, &offers);
    deal_honestly(&dealt, dealer, &step->header, &seats);
    deal_honestly(&other, dealer, &step->header, &seats);
    (roster->params.type == KEY_RSA ? spoil_rsa : spoil_p256)(&dealt, attacker->world, roster, trick, target);
    FOR_EACH_INDEX (index, offers.from & ~(trick == SILENT_DEALER ? index_bit(target) : 0)) {
        const struct dealt *told = trick == TWO_DEALINGS && index == target ? &other : &dealt;
        AUTO_BUFFER struct hermes_buffer request = {0};
        seal_as(&request, dealer, &step->header, &offers,
                (struct signed_subshare){.receiver = index,
                                         .dealing.encoded = hermes_buffer_bytes(&told->dealing),
                                         .value = hermes_buffer_bytes(&told->values[index])});
        world_send(dealer, roster_at(roster, index), hermes_buffer_bytes(&request));
    }
    reply_begin(step->reply);
    write_bytes(step->reply, hermes_buffer_bytes(&dealt.dealing));
}

/* Well-formed nonsense, which arrives before the true sub-shares. */
static void deal_without_share(struct machine *dealer, const struct intercepted *step)
{
    static const uint8_t zero[SUBSHARE_MAX_SIZE];
    const struct key_state *state = dealer->published;
    const struct stamp policy = key_state_policy(state);
    size_t size =
        state->roster->params.type == KEY_RSA ? scheme_subshare_size(dealer->world->scheme) : P256_SCALAR_SIZE;
    AUTO_BUFFER struct hermes_buffer dealing = {0};
    struct hermes_reader in = step->rest;
    struct offers offers;

    offers_read(&offers, &in);

    const struct seats seats = seats_after(state, &offers);
    dealing_begin(&dealing, &policy, &seats);
    write_bytes(&dealing, state->floor->commitments);
    FOR_EACH_INDEX (index, offers.from) {
        AUTO_BUFFER struct hermes_buffer request = {0};
        AUTO_BUFFER struct hermes_buffer reply = {0};
        seal_as(&request, dealer, &step->header, &offers,
                (struct signed_subshare){
                    .receiver = index, .dealing.encoded = hermes_buffer_bytes(&dealing), .value = {zero, size}});
        machine_ask(machine_of(dealer->world, roster_at(state->roster, index)), &dealer->identity, &request, &reply);
    }
}

/* ---- As a receiver ---- */

static void report_falsely(struct attacker *attacker, struct intercepted *step, enum trick trick)
{
    struct machine *liar = step->from;
    struct kept_subshare *kept = &attacker->kept[liar->number];
    bool complains = (trick == FORGED_EVIDENCE || trick == RIGHT_EVIDENCE) && kept->opened.size > 0;
    AUTO_BUFFER struct hermes_buffer body = {0};
    struct readiness readiness;

    readiness_read(&readiness, &step->rest);
    readiness.has_share = false;
    if (trick == FALSE_SILENCE)
        readiness.heard &= ~index_bit(kept->subshare.dealer);
    if (trick == FALSE_DEALING)
        readiness.dealings[kept->subshare.dealer].bytes[0] ^= 1;
    if (trick == FORGED_EVIDENCE && complains)
        kept->opened.data[kept->opened.size - 1]++;
    readiness_write(&body, &readiness, complains ? &kept->subshare : NULL);
    hermes_buffer_truncate(step->request, 0);
    MUST(liar->world, step_write(step->request, liar->published, &liar->identity, REQUEST_READY, &step->header,
                                 hermes_buffer_bytes(&body)));
}

static void report_nonsense(struct machine *liar, const struct intercepted *step)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    MUST(liar->world,
         step_write(&request, liar->published, &liar->identity, REQUEST_READY, &step->header, HERMES_BYTES("?", 1)));
    machine_ask(step->from, &liar->identity, &request, &reply);
}

static void ack_falsely(const struct intercepted *step, enum trick trick)
{
    const struct part *part = part_in(step->to, &step->header);
    AUTO_BUFFER struct hermes_buffer honest = *step->reply;
    struct ack ack;

    *step->reply = (struct hermes_buffer){0};
    MUST(step->to->world, ack_reply_parse(&ack, hermes_buffer_bytes(&honest)));
    honest.data[honest.size - 1] ^= trick == FALSE_PROOF;
    if (part)
        ack_sign(&ack, &part->record.id, &step->to->identity);
    ack.signature[0] ^= trick == UNSIGNED_ACK;
    reply_begin(step->reply);
    ack_write(step->reply, &ack);
}

/* ---- Which trick applies to which step ---- */

bool cheat_in_request(struct attacker *attacker, struct intercepted *step)
{
    enum trick trick = attacker->tricks[step->from->number];

    /* What a node says to itself cannot be altered, so it leaves the lead to others. */
    if (step->type == REQUEST_PROPOSE && trick > BEHAVE && trick < ENDLESS_PROPOSALS)
        return false;
    if (step->type != REQUEST_READY || trick < REPEATED_REPORT || trick > RIGHT_EVIDENCE ||
        !builds_on_floor_of(step->from, &step->header))
        return true;
    attacker->tricks_played++;
    if (trick == REPEATED_REPORT) {
        AUTO_BUFFER struct hermes_buffer reply = {0};
        machine_ask(step->to, &step->from->identity, step->request, &reply);
    }
    report_falsely(attacker, step, trick);
    return trick != NO_REPORT;
}

hermes_status cheat_in_reply(struct attacker *attacker, struct intercepted *step)
{
    enum trick trick = attacker->tricks[step->to->number];
    struct machine *answering = step->to;
    bool deals_falsely = (trick >= WRONG_VALUE && trick <= OTHER_SEATS) || trick == USURP_SEAT;

    if (step->type == REQUEST_DEAL && deals_falsely && part_in(step->to, &step->header) &&
        key_state_active(step->to->published)) {
        attacker->tricks_played++;
        deal_falsely(attacker, step, trick);
        return HERMES_OK;
    }
    if (step->type == REQUEST_SUBSHARE && attacker->held & bit_of(step->to) && !(attacker->held & bit_of(step->from)))
        open_subshare(&attacker->kept[step->to->number], step->to, step);
    if (step->type == REQUEST_PREPARE && trick == BORROWED_ACK)
        FOR_EACH_MACHINE (accomplice, attacker->world, attacker->held)
            answering = accomplice;
    TRY(machine_ask(answering, &step->from->identity, step->request, step->reply));

    if (step->type == REQUEST_PROPOSE && trick == BAD_OFFER && step->reply->size > sizeof(struct offer)) {
        attacker->tricks_played++;
        step->reply->data[step->reply->size - 1] ^= 1;
    }
    if (step->type == REQUEST_PREPARE && trick >= NO_ACK && trick <= BORROWED_ACK) {
        attacker->tricks_played++;
        if (trick == NO_ACK)
            return FAIL(HERMES_ERR_UNREACHABLE, "no ack");
        if (trick != BORROWED_ACK)
            ack_falsely(step, trick);
    }
    return HERMES_OK;
}

void cheat_from_aside(struct attacker *attacker, const struct intercepted *step)
{
    if (step->type != REQUEST_DEAL)
        return;
    FOR_EACH_MACHINE (machine, attacker->world, attacker->held) {
        enum trick trick = attacker->tricks[machine->number];
        bool frames = (trick == FRAME_DEALER || trick == FRAME_RECEIVER) && attacker->victim;
        struct machine *actor = frames ? attacker->thief : machine;
        if (frames)
            update_thief(attacker);
        if (!(frames || trick == UNINVITED_DEALER) || !builds_on_floor_of(actor, &step->header))
            continue;

        bool deals = step->header.dealers & index_bit(index_of(actor, actor->published->floor_roster));
        if (trick == FRAME_RECEIVER)
            report_nonsense(actor, step);
        else if (deals == frames)
            deal_without_share(actor, step);
        else
            continue;
        attacker->tricks_played++;
    }
}
