/* A provider and its members in one process. A credential is a signing key and a byte that says "member". */
#pragma once

#include <sodium.h>

#include <hermes/paillier_protocol.h>

#include "keys.h"

enum {
    MOST_MEMBERS = 16,
    HEADER_SIZE = 2 + PAILLIER_HASH_SIZE,
    PERIOD = 2024 * 12,
    CIPHERTEXT_SIZE = 512
};

struct company {
    uint8_t credential[PAILLIER_SIGN_KEY_SIZE + 1];
    uint8_t secret_key[crypto_sign_SECRETKEYBYTES];
    int64_t value;
    struct paillier_ledger disk;
    enum {
        DISK_WORKS,
        DISK_FAILS,
        CRASH_AFTER_WRITING
    } fault;
    struct paillier_member *member;
};

/* Companies are in the order of their ids, so each one's index is its seat. Cohorts are runs of four, and the last
 * takes the rest. */
struct society {
    struct company companies[MOST_MEMBERS];
    struct paillier_seat seats[MOST_MEMBERS];
    struct paillier_plan plan;
    struct paillier_threshold *key;
    struct hermes_buffer shares;
    struct paillier_run *run;
};

extern const struct paillier_trust society_trust;

/* Adjust the plan and the values, then start. */
struct society *society_new(size_t count);
void society_free(struct society *society);
DEFINE_AUTO(struct society, society_free)
#define AUTO_SOCIETY AUTO(society_free) struct society *

void society_deal(struct society *society, unsigned threshold);
void society_start(struct society *society);

/* Starts a member's process afresh, with the ledger on its disk. */
HERMES_MUST_USE hermes_status society_boot(struct society *society, size_t seat);

/* Replaces the provider's run with one of the present plan. */
void society_announce(struct society *society);

struct hermes_buffer society_request(struct society *society, size_t seat);

/* Has a member handle a request, and checks that a refusal comes with no bytes. answer may be NULL. */
HERMES_MUST_USE hermes_status society_ask(struct society *society, size_t seat, const struct hermes_buffer *request,
                                          struct hermes_buffer *answer);

/* Serves every due seat but those whose bits are set, and advances. */
HERMES_MUST_USE hermes_status society_step(struct society *society, unsigned missing);
void society_run_until(struct society *society, enum paillier_step step, unsigned missing);

/* Finishes the run, and compares the verified result with statistics computed from the plain values. */
void society_check_result(struct society *society, unsigned missing);
