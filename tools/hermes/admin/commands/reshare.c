#include "admin/reshare.h"

#include "admin/admin_commands.h"
#include "admin/draft.h"
#include "admin/survey.h"
#include "admin/turnout.h"

enum {
    OPTION_ALL = OPTION_AFTER_SHAPE
};

struct request {
    bool all;
    struct shape shape;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    if (key != OPTION_ALL)
        return shape_parse_option(&request->shape, key, text, state);
    request->all = true;
    return 0;
}

static const struct usage usage = {
    .arguments = "KEY[,KEY...]\n--all",
    .about = "Has the nodes make new shares of keys now, and erase the old ones.\v"
             "What is not given stays as it is. The original key is not needed, and key files keep working. A change "
             "that the nodes could not finish is refused, and the other keys go on. With --all, additive keys ignore "
             "--threshold and --quorum.",
    .most = 1,
    .force = FORCE_UNHEARD,
    .can_wait = true,
    .options = (const struct argp_option[]){{"all", OPTION_ALL, 0, 0, "every key"}, SHAPE_OPTIONS, {0}},
    .parser = parse_option,
};

static hermes_status prepare(struct draft *draft, struct cluster *cluster, const struct managed_key *key,
                             const struct request *request)
{
    struct shape shape = request->shape;

    if (request->all && key->roster->params.mode == SHARING_ADDITIVE)
        shape.threshold = shape.quorum = 0;
    draft_from(draft, key->roster);
    if (shape.nodes)
        TRY(draft_choose(draft, cluster, shape.nodes));
    TRY(draft_finish(draft, cluster, &shape, key->roster));
    TRY(reshare_check(cluster, key, &draft->roster));
    return turnout_require_read(cluster, key);
}

static hermes_status reshare(struct cluster *cluster, const void *request)
{
    const char *names = cluster->options->words[0];
    AUTO_KEY_SET struct key_set keys = {0};
    AUTO_KEY_SET struct key_set moving = {0};
    FAILURES(failures);

    TRY(survey_with_nodes(cluster, (struct selection){.everything = !names, .names = names}));
    TRY(survey_pick(&keys, cluster, names));
    for (size_t i = 0; i < keys.count; i++) {
        struct draft draft;
        if (!key_passes(&failures, keys.all[i], prepare(&draft, cluster, keys.all[i], request)))
            continue;
        TRY(cluster_sign_roster(cluster, keys.all[i], &draft.roster));
        TRY(key_set_add(&moving, keys.all[i]));
    }
    if (moving.count > 0) {
        TRY(cluster_save(cluster));
        TRY(reshare_each(cluster, &moving, &failures));
        TRY(reshare_report(cluster, &moving));
    }
    TRY(failures_conclude(&failures, keys.count, "resharing failed for"));
    return names ? HERMES_OK : turnout_require_all_keys(cluster);
}

int command_reshare(int argc, char **argv)
{
    struct request request = {0};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    if (options.word_count != (request.all ? 0 : 1))
        return usage_error(argv[0], "it takes KEY, or --all");
    return cluster_run(&options, ACCESS_ADMIN, reshare, &request);
}
