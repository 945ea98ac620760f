/* The file that stands in for a private key: who holds the shares, and the client's credential.
 * docs/formats.md has the format. Only key_file_read touches a file, and only key_file_resolve the resolver. */
#pragma once

#include <cluster/objects.h>
#include <hermes/flow.h>

enum {
    KEY_FILE_MAX_SIZE = 1024 * 1024,
    KEY_FILE_HEAD_SIZE = 50,
    DEADLINE_DEFAULT_MS = 2000,
    DEADLINE_MAX_MS = 600 * 1000,
};

/* Who holds a key. */
struct membership {
    struct admins *admins;
    struct roster *roster;
    struct roster *floor_roster; /* whose members still hold the shares while a change is under way; may be NULL */
};

/* What a member's host names stood for when the file was written. */
struct resolution {
    char written[ADDRESS_LIST_SIZE]; /* the `addresses` of a member */
    char numeric[ADDRESS_LIST_SIZE];
};

struct key_file {
    struct signing_key root;
    struct membership membership;
    char client[NAME_SIZE];
    struct secret_identity *identity;
    unsigned permissions; /* as granted when the file was written; the nodes decide */
    uint32_t deadline_ms; /* for a whole operation */
    size_t resolution_count;
    struct resolution *resolutions;
};

/* Copies a draft that the caller filled in and still owns. A deadline of zero means the default. */
HERMES_MUST_USE hermes_status key_file_new(struct key_file **out, const struct key_file *draft);
void key_file_free(struct key_file *file); /* accepts NULL */
DEFINE_AUTO(struct key_file, key_file_free)

/* Looks up the members' host names, so it may block. A name that does not resolve keeps the numbers that it had, here
 * or in the roster, and gives HERMES_ERR_NOT_FOUND once the rest are done. The file is good to write either way. */
HERMES_MUST_USE hermes_status key_file_resolve(struct key_file *file);

/* Append a PKCS#8 PrivateKeyInfo, or its PEM block, to a secret buffer. */
HERMES_MUST_USE hermes_status key_file_encode(struct hermes_buffer *out, const struct key_file *file);
HERMES_MUST_USE hermes_status key_file_encode_pem(struct hermes_buffer *out, const struct key_file *file);

/* Whether this DER is meant as a key file, even a damaged one. Sets no message.
 * It looks at the first KEY_FILE_HEAD_SIZE bytes only, and needs no more. */
bool key_file_recognize(struct hermes_bytes der);

/* The type that the head of a key file names. A head too damaged to name one counts as RSA's. */
enum key_type key_file_type(struct hermes_bytes der);

/* Says what is wrong with a damaged file. HERMES_ERR_VERSION if a later release wrote it. */
HERMES_MUST_USE hermes_status key_file_decode(struct key_file **out, struct hermes_bytes der);

/* These take a file as users keep it: DER, or PEM with anything around it, such as certificates. */
HERMES_MUST_USE hermes_status key_file_parse(struct key_file **out, struct hermes_bytes contents);
HERMES_MUST_USE hermes_status key_file_read(struct key_file **out, const char *path);

/* Appends contents to a secret buffer, with `file` in place of the key file in them, and everything else as it was. */
HERMES_MUST_USE hermes_status key_file_substitute(struct hermes_buffer *out, struct hermes_bytes contents,
                                                  const struct key_file *file);
