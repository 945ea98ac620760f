/* What `ccbke` commands and `ccbke node` say to each other inside a session. */
#pragma once

#include <hermes/ccbke.h>

enum {
    MESSAGE_NAME_SIZE = 256,
    MAX_BLOCK_SIZE = 1024 * 1024,
    MAX_RESULT_SIZE = 2000 * 1024,
    EXPORTED_KEY_SIZE = 32
};

enum order_kind {
    ORDER_RUN = 1,    /* the handler of this name, on the data */
    ORDER_EXPORT = 2, /* the key of this label, to the file that the node has for it */
    ORDER_PING = 3    /* nothing: any reply shows that the node is alive */
};

/* order = version u8 | kind u8 | <name> | data */
struct order {
    enum order_kind kind;
    char name[MESSAGE_NAME_SIZE];
    struct hermes_bytes data;
};

/* The data is for the caller to append. */
void order_write(struct hermes_buffer *out, enum order_kind kind, const char *name);
HERMES_MUST_USE hermes_status order_read(struct order *out, struct hermes_bytes payload);

/* reply = 0 | result, or 1 | why it failed */
enum {
    REPLY_DONE = 0,
    REPLY_FAILED = 1
};

/* These end the call: with no result, or with the thread's message. */
void reply_done(struct graphene_call *call);
void reply_failure(struct graphene_call *call);
HERMES_MUST_USE hermes_status reply_read(struct hermes_bytes *result, const struct graphene_response *response);

/* Replaces the file with one line of hexadecimal that only its owner can read. */
HERMES_MUST_USE hermes_status key_save(const uint8_t key[EXPORTED_KEY_SIZE], const char *path);
