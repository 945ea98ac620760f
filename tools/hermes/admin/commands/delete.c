#include <stdio.h>
#include <string.h>

#include "admin/admin_commands.h"
#include "admin/deletion.h"
#include "admin/quorum.h"
#include "admin/reshare.h"
#include "admin/survey.h"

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
    .force = "tell the nodes that answer, even if the others are enough to go on using the key",
    .options = (const struct argp_option[]){{"yes", OPTION_YES, 0, 0, "do not ask first"}, {0}},
    .parser = parse_option,
};

static hermes_status confirm(const struct key *key)
{
    const char *name = key->roster->name;
    char answer[NAME_SIZE + 2] = "";

    REQUIRE(isatty(STDIN_FILENO), HERMES_ERR_INVALID, "deleting key %s cannot be undone; give --yes to go on", name);
    fprintf(stderr, "Key %s has %zu clients, and deleting it cannot be undone. Type its name to go on: ", name,
            key->policy ? key->policy->count : 0);
    if (fgets(answer, sizeof answer, stdin))
        answer[strcspn(answer, "\r\n")] = '\0';
    REQUIRE(strcmp(answer, name) == 0, HERMES_ERR_INVALID, "that is not its name, so nothing is deleted");
    return HERMES_OK;
}

static hermes_status delete_live(struct cluster *cluster, struct key *key, bool confirmed)
{
    const struct roster *roster = key->roster;
    size_t needed = roster->count - roster->threshold + 1;

    REQUIRE(count_up(cluster, roster) >= needed || cluster->options->force, HERMES_ERR_UNREACHABLE,
            "%zu nodes must erase key %s before it is gone, and only %u answer%s; bring nodes back, or give --force",
            needed, roster->name, count_up(cluster, roster), describe_trouble(cluster, roster).text);
    if (!confirmed)
        TRY(confirm(key));
    return delete_key(cluster, key);
}

static hermes_status delete_named(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    const bool again = request->id[0] != '\0';
    const char *name = again ? request->id : cluster->options->words[0];
    AUTO_KEY_SET struct key_set deleted = {0};
    struct key *key;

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
