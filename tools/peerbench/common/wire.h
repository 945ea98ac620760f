/* What members ask of the provider, over Graphene. docs/peerbench-protocol.md has the bodies.
 *
 * A request is version u8 | type u8 | body. A reply is a hermes_status u8, and then the body or a message. */
#pragma once

#include <hermes/graphene_policy.h>
#include <hermes/paillier_groups.h>

#include "common/roll.h"

#define WIRE_POLICY GRAPHENE_POLICY_SODIUM

enum {
    WIRE_VERSION = 1,
    WIRE_REPLY_LIMIT = 2 * ROLL_MAX_SIZE,
    POLL_HOLD_MS = 15 * 1000, /* how long the provider keeps a poll for which it has nothing */
    TRAIT_DECIMALS = 3,
    TRAIT_NAMES_SIZE = 256
};

enum request_type {
    REQUEST_ROLL = 1,
    REQUEST_DEFINITION = 2,
    REQUEST_REGISTER = 3,
    REQUEST_LEAVE = 4,
    REQUEST_POLL = 5,
    REQUEST_RESULT = 6,
    REQUEST_AGENDA = 7,
    REQUEST_TALLY = 8,
    REQUEST_SUBMIT = 9,
    REQUEST_CHECK_IN = 10,
    REQUEST_TYPES
};

/* A KPI, and the public traits by which its members are grouped. */
struct definition {
    struct paillier_kpi kpi;
    char traits[TRAIT_NAMES_SIZE]; /* names between commas */
};

/* Requires names that are UTF-8, and traits that are few enough and all different. */
HERMES_MUST_USE hermes_status definition_check(const struct definition *definition);
void definition_write(struct hermes_buffer *out, const struct definition *definition);
HERMES_MUST_USE hermes_status definition_read(struct definition *out, struct hermes_bytes encoding);
size_t definition_traits(const struct definition *definition);

/* Returns the number of traits if there is none of that name. */
size_t definition_find_trait(const struct definition *definition, struct hermes_bytes name);

/* Appends one line for people, without its end. */
void definition_describe(struct hermes_buffer *out, const struct definition *definition);

/* Members accept no connections, so they poll for their work and bring its answer with the next poll. */
struct poll {
    uint32_t period;
    enum poll_kind {
        POLL_ARRIVE = 0,
        POLL_IDLE = 1,
        POLL_ANSWER = 2,
        POLL_REFUSE = 3
    } kind;
    uint64_t ticket; /* of the work that is answered or refused */
    struct hermes_bytes answer;
};

void poll_write(struct hermes_buffer *out, const struct poll *poll);
HERMES_MUST_USE hermes_status poll_read(struct poll *out, struct hermes_reader *in);

struct news {
    enum news_kind {
        NEWS_WAIT = 0,
        NEWS_WORK = 1,
        NEWS_DONE = 2
    } kind;
    uint64_t roll_serial;
    uint16_t present, expected; /* members of the peer group */
    uint64_t ticket;
    struct hermes_bytes work;
};

void news_write(struct hermes_buffer *out, const struct news *news);
HERMES_MUST_USE hermes_status news_read(struct news *out, struct hermes_bytes encoding);

/* How far one group's tally for one period has come. These numbers, but for the last, are stored. */
enum stage {
    STAGE_OPEN = 0,
    STAGE_CLOSED = 1,
    STAGE_DONE = 2,
    STAGE_SPOILED = 3,
    STAGE_LAPSED = 4 /* its key retired first */
};

struct progress {
    uint32_t period;
    enum stage stage;
    bool awaits_member;     /* the one who asked is to check in */
    uint64_t closes_at;     /* 0 while too few have submitted */
    uint16_t count, needed; /* holders' submissions while it is open, and check-ins after that */
};

void progress_write(struct hermes_buffer *out, const struct progress *progress);
HERMES_MUST_USE hermes_status progress_read(struct progress *out, struct hermes_reader *in);

/* Appends one line for people, without its end. */
void progress_describe(struct hermes_buffer *out, const struct paillier_kpi *kpi, const struct progress *progress);
