/* ccbke record. */
#include <hermes/file.h>

#include "commands.h"
#include "setup.h"

DEFINE_AUTO(struct graphene_identity, graphene_identity_release)

static hermes_status print_record(const char *path)
{
    AUTO(graphene_identity_release) struct graphene_identity *identity = NULL;
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    AUTO_BUFFER struct hermes_buffer line = {0};

    TRY(graphene_identity_load(&identity, path));
    struct graphene_record fields = *graphene_identity_record(identity);
    fields.roles = GRAPHENE_ROLE_CONTROLLER;
    TRY(graphene_record_new(&record, &fields));
    graphene_record_format(&line, record);
    TRY(hermes_buffer_status(&line));
    return hermes_file_write_all(STDOUT_FILENO, "the standard output", hermes_buffer_bytes(&line));
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_ARG && state->arg_num == 0)
        *(char **)state->input = text;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name the identity's file");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int command_record(int argc, char **argv)
{
    static const struct argp argp = {NULL, parse, "IDENTITY",
                                     "Prints the identity's record with the controller role. A node that is given it "
                                     "with --trust obeys this controller."};
    char *path = NULL;

    argp_parse(&argp, argc, argv, 0, NULL, &path);
    return cli_finish(print_record(path));
}
