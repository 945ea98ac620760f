/* The key server's database. Several processes may use it at once, and a change is on disk when its call returns. */
#pragma once

#include "keys/protocol.h"

struct registry;

struct invitation {
    const char *name;
    uint32_t roles;
    uint64_t lifetime_s; /* of the record; zero for no end */
};

/* The authority signs the records and the status. The path may be ":memory:". */
HERMES_MUST_USE hermes_status registry_open(struct registry **out, const char *path, bool create,
                                            struct graphene_identity *authority);
void registry_close(struct registry *registry);

/* Only the token's hash is stored. It can be used for a week. */
HERMES_MUST_USE hermes_status registry_invite(struct registry *registry, const struct invitation *invitation,
                                              uint8_t token[TOKEN_SIZE]);
HERMES_MUST_USE hermes_status registry_enrol(const struct graphene_record **out, struct registry *registry,
                                             const uint8_t token[TOKEN_SIZE], const struct graphene_record *subject);

/* Neither finds a record that is revoked. */
HERMES_MUST_USE hermes_status registry_find_name(const struct graphene_record **out, struct registry *registry,
                                                 const char *name);
HERMES_MUST_USE hermes_status registry_find_kid(const struct graphene_record **out, struct registry *registry,
                                                const uint8_t kid[GRAPHENE_KID_SIZE]);

/* The kid need not be known: after a restore from a backup, peers may hold records that the database has lost. */
HERMES_MUST_USE hermes_status registry_revoke(struct registry *registry, const uint8_t kid[GRAPHENE_KID_SIZE]);

/* Deletes the unused tokens for a name. */
HERMES_MUST_USE hermes_status registry_withdraw(struct registry *registry, const char *name, bool *had_tokens);

/* Appends the signed status. Its serial is the number of revocations. */
HERMES_MUST_USE hermes_status registry_status(struct registry *registry, const uint8_t nonce[GRAPHENE_NONCE_SIZE],
                                              struct hermes_buffer *out);
HERMES_MUST_USE hermes_status registry_list(struct registry *registry,
                                            void (*visit)(const struct graphene_record *record, bool revoked));

/* Appends the reply to a request from anybody. */
void registry_answer(struct registry *registry, const struct graphene_record *authority, struct hermes_bytes request,
                     struct hermes_buffer *reply);

DEFINE_AUTO(struct registry, registry_close)
