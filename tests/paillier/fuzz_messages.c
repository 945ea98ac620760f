/* Damages one message of a recorded run, so that it gets past the run's hash and into the step's parser.
 *
 * Input: side and step u8 | the damage. */
#include "damage.h"
#include "fuzz.h"
#include "seeded.h"
#include "society.h"

enum {
    MEMBERS = 8
};

static struct society *society;
static struct hermes_buffer requests[PAILLIER_DONE];
static struct hermes_buffer answers[PAILLIER_DONE][MEMBERS];

static void announce(void)
{
    seed_randomness(0);
    society_announce(society);
}

static hermes_status ask(size_t seat, enum paillier_step step, const struct hermes_buffer *request,
                         struct hermes_buffer *answer)
{
    seed_randomness(seat * PAILLIER_DONE + step);
    return society_ask(society, seat, request, answer);
}

static void record(void)
{
    seed_randomness(0);
    society = society_new(MEMBERS);
    society_start(society);
    announce();
    for (enum paillier_step step = PAILLIER_JOIN; step < PAILLIER_DONE; step++) {
        for (size_t seat = MEMBERS; seat-- > 0;) {
            if (!paillier_run_is_due(society->run, seat))
                continue;
            hermes_buffer_free(&requests[step]);
            requests[step] = society_request(society, seat);
            assert_ok(ask(seat, step, &requests[step], &answers[step][seat]));
            assert_ok(paillier_run_answer(society->run, seat, hermes_buffer_bytes(&answers[step][seat])));
        }
        assert_ok(paillier_run_advance(society->run));
    }
}

static void feed_member(enum paillier_step last, const struct hermes_buffer *request)
{
    society->companies[0].disk = (struct paillier_ledger){0};
    assert_ok(society_boot(society, 0));
    for (enum paillier_step step = PAILLIER_JOIN; step < last; step++)
        if (step != PAILLIER_KEY && step != PAILLIER_RANK)
            assert_ok(ask(0, step, &requests[step], NULL));
    IGNORE(ask(0, last, request, NULL)); /* it may refuse */
}

static void feed_provider(enum paillier_step last, const struct hermes_buffer *answer)
{
    announce();
    for (enum paillier_step step = PAILLIER_JOIN; step <= last; step++) {
        for (size_t seat = 0; seat < MEMBERS; seat++) {
            const struct hermes_buffer *next = step == last && seat == 0 ? answer : &answers[step][seat];
            IGNORE(paillier_run_answer(society->run, seat, hermes_buffer_bytes(next))); /* it may refuse */
        }
        hermes_status status = paillier_run_advance(society->run);
        assert_true(status == HERMES_OK || step == last);
    }
}

/* LeakSanitizer does not follow pointers in secret memory, so none may outlive an input. */
static void dismiss(void)
{
    paillier_run_free(TAKE(society->run));
    for (size_t seat = 0; seat < MEMBERS; seat++)
        paillier_member_free(TAKE(society->companies[seat].member));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hermes_reader in = hermes_reader_of(HERMES_BYTES(data, size));
    uint8_t choice = hermes_read_u8(&in);
    enum paillier_step step = PAILLIER_JOIN + choice / 2 % PAILLIER_OPEN;
    bool to_member = choice % 2;

    if (!society)
        record();
    AUTO_BUFFER struct hermes_buffer damaged =
        damaged_copy(hermes_buffer_bytes(to_member ? &requests[step] : &answers[step][0]), damage_read(&in));
    if (to_member)
        feed_member(step, &damaged);
    else
        feed_provider(step, &damaged);
    dismiss();
    return 0;
}
