/* What a node keeps in its store: its identity, the admin list and its keys. */
#pragma once

#include <node/node.h>

#include "storage/store.h"

/* Keep it in secret memory. */
struct self {
    struct signing_key root;
    struct secret_identity identity;
};

/* Makes and stores an identity, unless the folder has one; then yields that, whichever cluster it belongs to. */
HERMES_MUST_USE hermes_status state_create_self(struct self **out, struct store *store, const struct signing_key *root);
HERMES_MUST_USE hermes_status state_load_self(struct self **out, struct store *store);

/* The node token is also kept as text, so that it can be read without the storage key and beside a running daemon. */
HERMES_MUST_USE hermes_status state_write_token(struct store *store, const struct self *self);
HERMES_MUST_USE hermes_status state_read_token(struct token *out, const char *folder);

/* As node_io.save. */
HERMES_MUST_USE hermes_status state_save(struct store *store, const struct key_id *key_id, struct hermes_bytes state);

/* Gives a new node all that was saved. What is damaged beyond repair is logged and left to the peers to replace. */
HERMES_MUST_USE hermes_status state_load_node(struct node *node, struct store *store);
