#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include <client/all_nodes.h>
#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

#include "keyfile_commands.h"

static bool buffers_equal(const struct hermes_buffer *a, const struct hermes_buffer *b)
{
    return a->size == b->size && sodium_memcmp(a->data, b->data, a->size) == 0;
}

static hermes_status resolve(struct key_file *file, const char *path)
{
    hermes_status status = key_file_resolve(file);

    if (status != HERMES_ERR_NOT_FOUND)
        return status;
    cli_warn("%s: %s; its last known address stays", path, hermes_error_message());
    return HERMES_OK;
}

/* Names are looked up first, since the nodes may have moved, and again for any new members. */
static hermes_status refresh(struct key_file *file, const char *path, bool *changed)
{
    AUTO_BUFFER struct hermes_buffer before = {.secret = true};
    AUTO_BUFFER struct hermes_buffer after = {.secret = true};
    bool new_members = false;

    TRY(key_file_encode(&before, file));
    TRY(resolve(file, path));
    TRY(key_file_fetch_members(file, &new_members));
    if (new_members)
        TRY(resolve(file, path));
    TRY(key_file_encode(&after, file));
    *changed = !buffers_equal(&before, &after);
    return HERMES_OK;
}

static hermes_status rewrite(const char *path, const struct hermes_buffer *contents, const struct key_file *file)
{
    AUTO_BUFFER struct hermes_buffer updated = {.secret = true};
    AUTO_BUFFER struct hermes_buffer present = {.secret = true};

    TRY(key_file_substitute(&updated, hermes_buffer_bytes(contents), file));
    /* Asking the nodes can take seconds, in which a new credential or certificate may have been put there. */
    TRY(hermes_file_read(path, KEY_FILE_MAX_SIZE, &present));
    REQUIRE(buffers_equal(&present, contents), HERMES_ERR_STALE, "%s changed meanwhile; run this again", path);
    return hermes_file_rewrite(path, hermes_buffer_bytes(&updated));
}

static hermes_status update(const char *path)
{
    AUTO_BUFFER struct hermes_buffer contents = {.secret = true};
    AUTO(key_file_free) struct key_file *file = NULL;
    bool changed = false;

    TRY(hermes_file_read(path, KEY_FILE_MAX_SIZE, &contents));
    TRY_IN(key_file_parse(&file, hermes_buffer_bytes(&contents)), "%s", path);
    cli_warn_if_exposed(path);
    TRY_IN(refresh(file, path, &changed), "%s", path);
    if (changed)
        TRY(rewrite(path, &contents, file));

    AUTO_FREE char *shown = strdup(path);
    REQUIRE_MEMORY(shown);
    hermes_text_sanitize(shown);
    printf("%s: %s\n", shown, changed ? "updated" : "up to date");
    return HERMES_OK;
}

static error_t parse_option(int key, __attribute__((unused)) char *word, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name one or more key files");
    return ARGP_ERR_UNKNOWN;
}

int command_update(int argc, char **argv)
{
    static const struct argp parser = {
        NULL, parse_option, "FILE...",
        "Rewrites key files with the newest list of nodes, and looks up their host names again. A file is written only "
        "if something has changed, and keeps its owner, its mode and whatever else it holds. Reload the server before "
        "the last node that it was started with goes away.\v"
        "Goes on past a file that fails, and then exits with 1."};
    int first = argc;
    int code = CLI_SUCCESS;

    argp_parse(&parser, argc, argv, 0, &first, NULL);
    for (int i = first; i < argc; i++) {
        if (cli_finish(update(argv[i])) != CLI_SUCCESS)
            code = CLI_FAILURE;
    }
    return code;
}
