#include "folder.h"

#include <string.h>

#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

#include "report/log.h"

enum {
    CONFIG_FILE_MODE = 0644
};

DEFINE_AUTO(struct store, store_close)

hermes_status folder_load_config(struct config *out, const struct options *options)
{
    char path[PATH_MAX];

    TRY(hermes_path_join(path, options->state, CONFIG_NAME));
    hermes_status status = config_load(out, options->config ? options->config : path);
    REQUIRE(status != HERMES_ERR_NOT_FOUND || options->config, status, "%s does not exist; run 'sharesd init'", path);
    TRY(status);
    return options->metrics ? config_set_metrics(out, options->metrics) : HERMES_OK;
}

static hermes_status open_store(struct store **out, const struct options *options, const struct config *config)
{
    struct storage_key *key;

    TRY(storage_key_find(&key, options->storage_key, config->storage_key));
    return store_open(out, options->state, key);
}

hermes_status folder_open(struct store **store, struct self **self, const struct options *options,
                          const struct config *config)
{
    TRY(open_store(store, options, config));
    TRY(state_load_self(self, *store));
    if (state_write_token(*store, *self) != HERMES_OK)
        log_warning("%s", hermes_error_message());
    return HERMES_OK;
}

hermes_status folder_token(struct token *out, const struct options *options)
{
    hermes_status status = state_read_token(out, options->state);

    REQUIRE(status == HERMES_OK, status, "%s; run 'sharesd init', which is safe to repeat", hermes_error_message());
    return HERMES_OK;
}

static hermes_status check_cluster(const struct token *node_token, const struct token *cluster, const char *folder)
{
    REQUIRE(signing_key_equal(&node_token->root, &cluster->root), HERMES_ERR_EXISTS,
            "%s holds a node of another cluster; check the token, or use a new folder", folder);
    return HERMES_OK;
}

static bool same_addresses(const struct config *a, const struct config *b)
{
    for (size_t i = 0; i < a->listen_count && i < b->listen_count; i++)
        if (strcmp(a->listen[i], b->listen[i]) != 0)
            return false;
    return a->listen_count == b->listen_count;
}

static hermes_status write_config(const struct store *store, const char *path, struct config *config,
                                  const char *storage_key)
{
    AUTO_BUFFER struct hermes_buffer text = {0};
    struct config check;

    /* A credential lasts only as long as the unit that it was made for. */
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");
    if (storage_key && !(credentials && strncmp(storage_key, credentials, strlen(credentials)) == 0))
        REQUIRE_ERRNO(realpath(storage_key, config->storage_key), "cannot find %s", storage_key);
    config_write_first(&text, config);
    TRY(hermes_buffer_status(&text));
    TRY(config_parse(&check, path, hermes_buffer_bytes(&text)));
    TRY(hermes_file_create(path, hermes_buffer_bytes(&text), CONFIG_FILE_MODE));
    return store_hand_over(store, path);
}

/* An administrator's edits win over a repeated command. */
static hermes_status adopt_config(struct config *wanted, bool *exists, const char *path)
{
    struct config stored;
    hermes_status status = config_load(&stored, path);

    *exists = status != HERMES_ERR_NOT_FOUND;
    if (!*exists)
        return HERMES_OK;
    TRY(status);
    if (!same_addresses(wanted, &stored))
        cli_warn("%s names other addresses to listen on, and stays as it is; edit it to change them", path);
    *wanted = stored;
    return HERMES_OK;
}

hermes_status folder_init(struct token *node_token, const struct options *options)
{
    AUTO(store_close) struct store *store = NULL;
    AUTO_SECRET struct self *self = NULL;
    struct config config = {0};
    struct token cluster;
    char path[PATH_MAX];
    bool configured;

    TRY_IN(token_parse(&cluster, TOKEN_CLUSTER, options->admin), "--admin");
    TRY(config_add_listen(&config, options->listen));
    if (options->metrics)
        TRY(config_set_metrics(&config, options->metrics));
    TRY(hermes_path_join(path, options->state, CONFIG_NAME));
    TRY(adopt_config(&config, &configured, path));
    TRY(hermes_folder_create(options->state));

    hermes_status status = open_store(&store, options, &config);
    if (status == HERMES_OK)
        status = state_create_self(&self, store, &cluster.root);
    if (status == HERMES_OK)
        status = state_write_token(store, self);

    /* A folder that is in use, or whose key only systemd has, is finished already. */
    bool finished =
        (status == HERMES_ERR_BUSY || (status == HERMES_ERR_DENIED && !store_encrypts(store))) && configured;
    if (!finished)
        TRY(status);
    TRY(state_read_token(node_token, options->state));
    TRY(check_cluster(node_token, &cluster, options->state));
    if (configured && options->storage_key && !*config.storage_key)
        cli_warn("%s names no storage_key; add it there, or give the key to 'sharesd run'", path);
    return configured ? HERMES_OK : write_config(store, path, &config, options->storage_key);
}
