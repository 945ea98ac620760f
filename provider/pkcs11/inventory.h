/* The key files and certificates as they were at C_Initialize. Immutable and counted, so that a call which is under way
 * outlives C_Finalize. */
#pragma once

#include <client/client.h>
#include <cryptoki/api.h>
#include <cryptoki/names.h>

#include "certificate.h"
#include "log.h"

enum {
    SLOT_ID = 0,
    OBJECT_ID_SIZE = 20
};

struct object {
    CK_OBJECT_CLASS class;
    char label[NAME_MAX + 1];
    uint8_t id[OBJECT_ID_SIZE];

    struct certificate certificate;

    /* Both halves of a key have these. */
    struct client_key *key;
    struct hermes_buffer public_key; /* its SubjectPublicKeyInfo */
};

struct inventory {
    atomic_uint references;
    enum log_target log;
    struct client_pool *pool; /* NULL until there is a key */
    size_t count;             /* without objects there is no slot */
    struct object *objects;   /* a handle is a position, counted from 1 */
};

/* Leaves out whatever it cannot read, so it returns NULL only if memory is short. Needs no network. */
struct inventory *inventory_load(void);
struct inventory *inventory_keep(struct inventory *inventory);
void inventory_release(struct inventory *inventory); /* accepts NULL */
DEFINE_AUTO(struct inventory, inventory_release)

/* NULL if there is none. */
const struct object *inventory_object(const struct inventory *inventory, CK_OBJECT_HANDLE handle);
