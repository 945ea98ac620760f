/* Three real nodes and an admin who has them generate a 2-of-3 key, a step at a time. A step that fails aborts. */
#pragma once

#include <cluster/generation.h>
#include <node/node.h>

enum {
    FIRST = 1,
    SECOND = 2,
    LAST = 5,
    EVERY_MEMBER = 0x13,
    HONEST_MEMBERS = 0x03, /* where the test plays the last */
};

struct host {
    struct secret_identity identity;
    struct node *node;
    struct key_state *state; /* NULL until it has the roster */
    char alarm[256];
};

struct ceremony {
    uint64_t now;
    struct secret_identity root, admin;
    struct admins *admins;
    unsigned admin_lists; /* signed so far */
    struct host hosts[LAST + 1];

    struct member members[3];
    struct roster draft;
    struct transcript *transcript; /* the admin's */
    struct dealer_secrets played;  /* of the last member */
    struct hermes_buffer commitments;
    struct roster *roster;
    struct header header;

    struct hermes_buffer request, reply; /* the latest */
};

void must(hermes_status status);

struct ceremony *ceremony_new(void);
void ceremony_free(struct ceremony *ceremony);
DEFINE_AUTO(struct ceremony, ceremony_free)

/* Starts again with another plan, and draws new secrets for the played member. */
void ceremony_plan(struct ceremony *ceremony, struct generation_plan plan);

/* Makes this identity the only admin, and tells the nodes. */
void ceremony_name_admin(struct ceremony *ceremony, const struct secret_identity *admin);

/* Empties the request, and writes that of a step into it. */
void ceremony_write(struct ceremony *ceremony, enum request_type step);

/* Gives a node the request as it stands, from the admin. */
hermes_status ceremony_ask(struct ceremony *ceremony, unsigned member);

/* Those of a reply that reports success. */
struct hermes_bytes ceremony_fields(const struct ceremony *ceremony);

/* Each adds the answers of these nodes to the transcript. */
void ceremony_pledge(struct ceremony *ceremony, index_set members);
void ceremony_open(struct ceremony *ceremony, index_set members);

/* The same for the played member, with whatever the test has done to its secrets. */
hermes_status ceremony_play_pledge(struct ceremony *ceremony);
hermes_status ceremony_play_opening(struct ceremony *ceremony);

/* Puts the summed key into the draft. */
void ceremony_sum(struct ceremony *ceremony);

/* Signs the draft, and gives it to the nodes. */
void ceremony_announce(struct ceremony *ceremony);
