#include <stdio.h>
#include <string.h>

#include <hermes/clock.h>

#include "admin/admin_commands.h"
#include "admin/deletion.h"
#include "admin/reshare.h"
#include "admin/survey.h"
#include "admin/turnout.h"

enum {
    OPTION_YES = OPTION_OWN
};

struct request {
    bool confirmed;
    char *id; /* of the key that the name first stood for. If the command starts again, another key may have it */
};

static error_t parse_option(int key, __attribute__((unused)) char *text, struct argp_state *state)
{
    if (key != OPTION_YES)
        return ARGP_ERR_UNKNOWN;
    ((struct request *)state->input)->confirmed = true;
    return 0;
}

static const struct usage usage = {
    .arguments = "KEY",
    .about = "Has the nodes erase a key and stop serving its clients.\v"
             "Nodes that are away erase it when they return. Only the original key could bring it back.",
    .least = 1,
    .most = 1,
    .force = "delete it although clients may use it, or the nodes that do not answer are enough to go on using it",
    .options = (const struct argp_option[]){{"yes", OPTION_YES, 0, 0, "do not ask first"}, {0}},
    .parser = parse_option,
};

static hermes_status confirm(const struct managed_key *key)
{
    const char *name = key->roster->name;
    char answer[NAME_SIZE + 2] = "";

    REQUIRE(isatty(STDIN_FILENO), HERMES_ERR_INVALID, "deleting key %s cannot be undone; give --yes to go on", name);
    fprintf(stderr, "Deleting key %s cannot be undone. Type its name to go on: ", name);
    if (fgets(answer, sizeof answer, stdin))
        answer[strcspn(answer, "\r\n")] = '\0';
    REQUIRE(strcmp(answer, name) == 0, HERMES_ERR_INVALID, "that is not its name, so nothing is deleted");
    return HERMES_OK;
}

static size_t list_live_grants(const struct managed_key *key)
{
    const uint64_t now = hermes_unix_time();
    size_t live = 0;

    for (size_t i = 0; key->policy && i < key->policy->count; i++) {
        const struct grant *grant = &key->policy->grants[i];
        AUTO_BUFFER struct hermes_buffer terms = {0};
        if (grant->expires && grant->expires <= now)
            continue;
        grant_describe(&terms, grant);
        cli_note("Client %s may use key %s: %s.", grant->name, key->roster->name,
                 terms.failure == HERMES_OK ? (const char *)terms.data : "?");
        live++;
    }
    return live;
}

static hermes_status delete_live(struct cluster *cluster, struct managed_key *key, bool confirmed)
{
    const struct roster *roster = key->roster;
    const size_t needed = roster->count - roster->threshold + 1;
    const size_t clients = list_live_grants(key);

    REQUIRE(count_up(cluster, roster) >= needed || cluster->options->force, HERMES_ERR_UNREACHABLE,
            "%zu nodes must erase key %s before it is gone, and only %u answer%s; bring nodes back, or give --force",
            needed, roster->name, count_up(cluster, roster), describe_trouble(cluster, roster).text);
    REQUIRE(clients == 0 || cluster->options->force, HERMES_ERR_EXISTS,
            "key %s has %zu client%s, whose handshakes would fail; revoke them first, or give --force", roster->name,
            clients, clients == 1 ? "" : "s");
    if (!confirmed)
        TRY(confirm(key));
    return delete_key(cluster, key);
}

/* A deletion names no members, and the one that was found may have reached a single node. */
static hermes_status require_most_answer(const struct cluster *cluster, const char *name)
{
    size_t up = 0;

    for (size_t i = 0; i < cluster->peers.count; i++)
        up += peer_is_up(cluster->peers.all[i]);
    REQUIRE(
        2 * up > cluster->peers.count || cluster->options->force, HERMES_ERR_UNREACHABLE,
        "key %s has been deleted, but too few nodes answer to be sure that it is gone%s; run the command again once "
        "they do",
        name, describe_trouble(cluster, NULL).text);
    return HERMES_OK;
}

static hermes_status delete_named(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    const bool again = request->id[0] != '\0';
    const char *name = again ? request->id : cluster->options->words[0];
    AUTO_KEY_SET struct key_set deleted = {0};
    struct managed_key *key;

    TRY(survey(cluster, (struct selection){.names = name, .lost_too = true}));
    TRY(survey_find(&key, cluster, name));
    if (key) {
        key_id_format(&key->id, request->id);
        TRY(delete_live(cluster, key, request->confirmed || again));
    }

    for (size_t i = 0; i < cluster->keys.count; i++) {
        if (!key_is_called(cluster->keys.all[i], name))
            continue;
        if (!request->id[0])
            key_id_format(&cluster->keys.all[i]->id, request->id);
        if (cluster->keys.all[i] != key)
            TRY(delete_key(cluster, cluster->keys.all[i]));
        TRY(key_set_add(&deleted, cluster->keys.all[i]));
    }
    if (deleted.count == 0)
        return survey_require(&key, cluster, name);
    if (!key)
        TRY(require_most_answer(cluster, cluster->options->words[0]));
    printf("Key %s is deleted.\n", cluster->options->words[0]);
    warn_of_leftovers(cluster, &deleted);
    return HERMES_OK;
}

int command_delete(int argc, char **argv)
{
    char id[KEY_ID_TEXT_SIZE] = "";
    struct request request = {.id = id};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    return cluster_run(&options, ACCESS_ADMIN, delete_named, &request);
}
