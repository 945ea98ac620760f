#include "storage/state.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include <hermes/file.h>
#include <hermes/flow.h>
#include <hermes/reader.h>

#include "report/counters.h"
#include "report/log.h"

#define IDENTITY "identity"
#define ADMINS "admins"
#define KEYS "keys"
#define TOKEN "token"

#define START_AGAIN "move the folder away, run 'sharesd init', and give the new token to 'hermes node replace'"

enum {
    IDENTITY_VERSION = 1,
    TOKEN_FILE_LIMIT = 4096,
    TOKEN_FILE_MODE = 0644
};

static hermes_status self_parse(struct self **out, struct hermes_bytes saved)
{
    struct hermes_reader in = hermes_reader_of(saved);
    AUTO_SECRET struct self *self = hermes_secret_alloc(sizeof *self);

    REQUIRE_MEMORY(self);
    REQUIRE(hermes_read_u8(&in) == IDENTITY_VERSION, HERMES_ERR_VERSION,
            "the node's identity was written by a later release of sharesd");
    hermes_read(&in, self->root.bytes, sizeof self->root.bytes);
    hermes_read(&in, self->identity.signing_seed, sizeof self->identity.signing_seed);
    hermes_read(&in, self->identity.channel_secret, sizeof self->identity.channel_secret);
    TRY(hermes_reader_end(&in, "the node's identity"));
    identity_derive(&self->identity);
    *out = TAKE(self);
    return HERMES_OK;
}

static hermes_status self_save(struct store *store, const struct self *self)
{
    AUTO_BUFFER struct hermes_buffer saved = {.secret = true};

    hermes_write_u8(&saved, IDENTITY_VERSION);
    hermes_write(&saved, self->root.bytes, sizeof self->root.bytes);
    hermes_write(&saved, self->identity.signing_seed, sizeof self->identity.signing_seed);
    hermes_write(&saved, self->identity.channel_secret, sizeof self->identity.channel_secret);
    TRY(hermes_buffer_status(&saved));
    return store_save(store, IDENTITY, hermes_buffer_bytes(&saved));
}

hermes_status state_load_self(struct self **out, struct store *store)
{
    AUTO_BUFFER struct hermes_buffer saved = {.secret = true};
    hermes_status status = store_load(store, IDENTITY, &saved);

    REQUIRE(status != HERMES_ERR_NOT_FOUND, status, "%s holds no node's identity; run 'sharesd init'",
            store_folder(store));
    REQUIRE(status != HERMES_ERR_VERIFY, status, "this node's identity is lost (%s); " START_AGAIN,
            hermes_error_message());
    TRY(status);
    return self_parse(out, hermes_buffer_bytes(&saved));
}

static hermes_status refuse_orphan(void *store, __attribute__((unused)) const char *name)
{
    return FAIL(HERMES_ERR_EXISTS, "%s holds shares but no identity; " START_AGAIN, store_folder(store));
}

hermes_status state_create_self(struct self **out, struct store *store, const struct signing_key *root)
{
    hermes_status status = state_load_self(out, store);

    if (status != HERMES_ERR_NOT_FOUND)
        return status;
    TRY(store_add_folder(store, KEYS));
    TRY(store_each(store, KEYS, refuse_orphan, store));

    AUTO_SECRET struct self *self = hermes_secret_alloc(sizeof *self);
    REQUIRE_MEMORY(self);
    self->root = *root;
    identity_generate(&self->identity);
    TRY(self_save(store, self));
    *out = TAKE(self);
    return HERMES_OK;
}

hermes_status state_read_token(struct token *out, const char *folder)
{
    AUTO_BUFFER struct hermes_buffer text = {0};
    char path[PATH_MAX];

    TRY(hermes_path_join(path, folder, TOKEN));
    TRY(hermes_file_read(path, TOKEN_FILE_LIMIT, &text));
    hermes_write_u8(&text, '\0');
    TRY(hermes_buffer_status(&text));
    TRY_IN(token_parse(out, TOKEN_NODE, (const char *)text.data), "%s", path);
    return HERMES_OK;
}

hermes_status state_write_token(struct store *store, const struct self *self)
{
    struct token token = {.kind = TOKEN_NODE, .root = self->root, .identity = self->identity.public};
    struct token stored;
    char text[TOKEN_SIZE + 1];
    char path[PATH_MAX];

    if (state_read_token(&stored, store_folder(store)) == HERMES_OK && signing_key_equal(&stored.root, &token.root) &&
        memcmp(&stored.identity, &token.identity, sizeof token.identity) == 0)
        return HERMES_OK;
    token_format(text, &token);
    size_t length = strlen(text);
    text[length++] = '\n';
    TRY(hermes_path_join(path, store_folder(store), TOKEN));
    TRY(hermes_file_replace(path, HERMES_BYTES(text, length), TOKEN_FILE_MODE));
    return store_hand_over(store, path);
}

hermes_status state_save(struct store *store, const struct key_id *key_id, struct hermes_bytes state)
{
    char id[KEY_ID_TEXT_SIZE];
    char name[sizeof KEYS + sizeof id];

    if (!key_id)
        return store_save(store, ADMINS, state);
    snprintf(name, sizeof name, KEYS "/%s", key_id_format(key_id, id));
    return store_save(store, name, state);
}

struct loading {
    struct node *node;
    struct store *store;
};

static hermes_status load(void *context, const char *name)
{
    const struct loading *loading = context;
    AUTO_BUFFER struct hermes_buffer saved = {.secret = true};
    bool admins = strcmp(name, ADMINS) == 0;
    hermes_status status = store_load(loading->store, name, &saved);

    if (status == HERMES_ERR_NOT_FOUND && admins)
        return HERMES_OK;
    if (status == HERMES_OK) {
        status = (admins ? node_load_admins : node_load_key)(loading->node, hermes_buffer_bytes(&saved));
        if (status != HERMES_OK)
            hermes_error_prefix("%s/%s", store_folder(loading->store), name);
        if (status == HERMES_OK || status == HERMES_ERR_VERSION || status == HERMES_ERR_MEMORY)
            return status;
    } else if (status != HERMES_ERR_NOT_FOUND && status != HERMES_ERR_VERIFY) {
        return status;
    }
    log_warning("%s; going on without it%s", hermes_error_message(),
                admins ? " until the other nodes replace it"
                       : ". The key's share and seat are lost, so this node needs a new identity; see 'hermes status'");
    count(&counters.damaged_files);
    return HERMES_OK;
}

hermes_status state_load_node(struct node *node, struct store *store)
{
    struct loading loading = {.node = node, .store = store};

    TRY(store_add_folder(store, KEYS));
    TRY(load(&loading, ADMINS));
    return store_each(store, KEYS, load, &loading);
}
