/* Runs a generation up to one message, spoils that, and hands it to whoever reads it.
 *
 * An input is: which message u8 | how many bytes to cut off its end u8 | bytes to XOR into it, and then to append. So
 * the corpus does not depend on what the nodes draw. */
#include <hermes/bytes.h>

#include "ceremony.h"
#include "fuzz.h"
#include "seeded.h"

enum message {
    PLAN,
    CONTRIBUTION, /* before it is pledged */
    SUBSHARE,     /* before it is sealed */
    PLEDGE,
    PLEDGES,
    OPENING,
    OPENINGS,
    SETTLED,
    MESSAGES
};

static void spoil(struct hermes_buffer *message, struct hermes_reader in)
{
    size_t cut = hermes_read_u8(&in);

    hermes_buffer_truncate(message, cut < message->size ? message->size - cut : 0);
    for (size_t i = 0; i < message->size && in.rest.size > 0; i++)
        message->data[i] ^= hermes_read_u8(&in);
    write_bytes(message, in.rest);
}

static hermes_status ask_spoilt(struct ceremony *c, enum request_type step, struct hermes_reader in)
{
    ceremony_write(c, step);
    spoil(&c->request, in);
    return ceremony_ask(c, FIRST);
}

static hermes_status judge(const struct ceremony *c)
{
    struct box_secret complaint;
    struct ack ack;
    unsigned liar = FIRST;

    TRY(settle_reply_parse(&ack, &complaint, hermes_buffer_bytes(&c->reply)));
    if (complaint.dealer != 0)
        must(transcript_judge(&liar, c->transcript, FIRST, &complaint));
    if (liar == SECOND) /* who is always honest */
        abort();
    return HERMES_OK;
}

/* Takes back the played member's latest answer, and gives it again, spoilt. */
static hermes_status add_spoilt(struct ceremony *c, index_set *added, __typeof__(transcript_add_pledge) *add,
                                struct hermes_reader in)
{
    AUTO_BUFFER struct hermes_buffer answer = {0};

    *added &= ~index_bit(LAST);
    hermes_buffer_free(&c->transcript->encoded_openings[LAST]);
    write_bytes(&answer, ceremony_fields(c));
    spoil(&answer, in);
    return add(c->transcript, LAST, hermes_buffer_bytes(&answer));
}

static hermes_status run(struct ceremony *c, enum message spoilt, struct hermes_reader in)
{
    if (spoilt == PLAN)
        return ask_spoilt(c, REQUEST_PLEDGE, in);
    if (spoilt == CONTRIBUTION)
        spoil(&c->played.contribution, in);
    if (spoilt == SUBSHARE)
        spoil(&c->played.subshares[FIRST], in);

    ceremony_pledge(c, HONEST_MEMBERS);
    TRY(ceremony_play_pledge(c));
    if (spoilt == PLEDGE)
        TRY(add_spoilt(c, &c->transcript->pledged, transcript_add_pledge, in));
    if (spoilt == PLEDGES)
        return ask_spoilt(c, REQUEST_OPEN, in);

    ceremony_open(c, HONEST_MEMBERS);
    TRY(ceremony_play_opening(c));
    if (spoilt == OPENING)
        TRY(add_spoilt(c, &c->transcript->opened, transcript_add_opening, in));
    TRY(transcript_check_proofs(c->transcript, LAST));

    ceremony_sum(c);
    ceremony_announce(c);
    ceremony_write(c, REQUEST_SETTLE);
    TRY(spoilt == OPENINGS ? ask_spoilt(c, REQUEST_SETTLE, in) : ceremony_ask(c, FIRST));
    if (spoilt == SETTLED)
        spoil(&c->reply, in);
    return judge(c);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hermes_reader in = hermes_reader_of(HERMES_BYTES(data, size));
    const enum message spoilt = hermes_read_u8(&in) % MESSAGES;

    seed_randomness(1);
    AUTO(ceremony_free) struct ceremony *ceremony = ceremony_new();
    hermes_status status = run(ceremony, spoilt, in);
    if (size == 1) /* nothing was spoilt */
        must(status);
    return 0;
}
