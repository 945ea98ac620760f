#include "admin/reshare.h"

#include "admin/admin_commands.h"
#include "admin/draft.h"
#include "admin/survey.h"
#include "admin/turnout.h"

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    return shape_parse_option(state->input, key, text, state);
}

static const struct usage usage = {
    .arguments = "KEY",
    .about = "Has the nodes make new shares of a key now, and erase the old ones.\v"
             "What is not given stays as it is. The original key is not needed, and key files keep working. A change "
             "that the nodes could not finish is refused.",
    .least = 1,
    .most = 1,
    .force = FORCE_UNHEARD,
    .can_wait = true,
    .options = (const struct argp_option[]){SHAPE_OPTIONS, {0}},
    .parser = parse_option,
};

static hermes_status reshare(struct cluster *cluster, const void *request)
{
    const struct shape *shape = request;
    const char *name = cluster->options->words[0];
    struct managed_key *key;
    const struct key_set keys = {1, &key};
    struct draft draft;

    TRY(survey_with_nodes(cluster, (struct selection){.names = name}));
    TRY(survey_require(&key, cluster, name));
    draft_from(&draft, key->roster);
    if (shape->nodes)
        TRY(draft_choose(&draft, cluster, shape->nodes));
    TRY(draft_finish(&draft, cluster, shape, key->roster));
    TRY(reshare_check(cluster, key, &draft.roster));
    TRY(turnout_require_read(cluster, key));

    TRY(cluster_sign_roster(cluster, key, &draft.roster));
    TRY(cluster_save(cluster));
    TRY(reshare_commit(cluster, &keys));
    TRY(reshare_await(cluster, &keys));
    return reshare_report(cluster, &keys);
}

int command_reshare(int argc, char **argv)
{
    struct shape shape = {0};
    struct options options;

    options_parse(&options, &usage, &shape, argc, argv);
    return cluster_run(&options, ACCESS_ADMIN, reshare, &shape);
}
