/* Whom to trust: pinned records, and records signed by an authority whose status says that they are not revoked.
 *
 * A directory does no I/O; graphene_keys.h keeps one current from a key server. It must outlive the servers and clients
 * that use it, and they follow its changes: a peer that it no longer trusts loses its sessions. */
#pragma once

#include <hermes/graphene_identity.h>

HERMES_BEGIN_API

enum {
    GRAPHENE_NONCE_SIZE = 16
};

struct graphene_directory;

struct graphene_directory_options {
    const struct graphene_record *authority; /* NULL: pinned records only */
    uint64_t least_serial;                   /* the highest status serial that an earlier run saw */
    const struct graphene_clock *clock;      /* not copied */
};

/* options may be NULL. */
HERMES_MUST_USE hermes_status graphene_directory_new(struct graphene_directory **out,
                                                     const struct graphene_directory_options *options);
void graphene_directory_free(struct graphene_directory *directory);

/* Trusts a record as it is, with its roles and dates, and with no need for a status. */
HERMES_MUST_USE hermes_status graphene_directory_pin(struct graphene_directory *directory,
                                                     const struct graphene_record *record);

/* Replaces all pins with the records in these files, which hold one a line. Changes nothing if it fails. */
HERMES_MUST_USE hermes_status graphene_directory_load_pins(struct graphene_directory *directory,
                                                           const char *const *paths, size_t count);

/* Verifies the authority's signature and remembers the record. */
HERMES_MUST_USE hermes_status graphene_directory_add(struct graphene_directory *directory,
                                                     const struct graphene_record *record);

/* The record pinned or added under this kid, or NULL. Retain it to keep it past the directory's next change. */
const struct graphene_record *graphene_directory_find(const struct graphene_directory *directory,
                                                      const uint8_t kid[GRAPHENE_KID_SIZE]);

/* Whether a new session with this peer is allowed now. HERMES_ERR_DENIED: unknown, outside its dates or revoked.
 * HERMES_ERR_STALE: there is no fresh status. */
HERMES_MUST_USE hermes_status graphene_directory_check(const struct graphene_directory *directory,
                                                       const uint8_t kid[GRAPHENE_KID_SIZE]);

/* Takes the authority's signed list of revocations. An answer must echo the nonce that was sent, and is fresh for 60 s
 * from asked_ms, a value of hermes_now_ms(), which cannot show a suspension before this call. With a NULL nonce it is a
 * status file, fresh until its own date. A lower serial, or a list that lacks an earlier revocation, is
 * HERMES_ERR_STALE. */
HERMES_MUST_USE hermes_status graphene_directory_set_status(struct graphene_directory *directory,
                                                            struct hermes_bytes status,
                                                            const uint8_t nonce[GRAPHENE_NONCE_SIZE],
                                                            uint64_t asked_ms);
uint64_t graphene_directory_serial(const struct graphene_directory *directory);

HERMES_END_API
