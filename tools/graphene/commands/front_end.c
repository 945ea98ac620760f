#include "commands/commands.h"

DEFINE_AUTO(struct graphene_front_end, graphene_front_end_free)

static hermes_status run(struct program *program)
{
    const struct options *given = &program->options;
    AUTO(graphene_front_end_free) struct graphene_front_end *front_end = NULL;
    AUTO_FREE struct hermes_address *instances = calloc(given->word_count, sizeof *instances);
    struct graphene_front_end_options options = {
        .instances = instances, .instance_count = given->word_count, .udp = given->text[OPTION_UDP] != NULL};

    REQUIRE_MEMORY(instances);
    for (size_t i = 0; i < given->word_count; i++)
        TRY(resolve_first(given->words[i], &instances[i]));
    TRY(resolve_first(given->text[OPTION_LISTEN], &options.address));
    TRY(graphene_front_end_new(&front_end, program->base, &options));
    return program_loop(program, graphene_front_end_address(front_end));
}

int command_front_end(int argc, char **argv)
{
    static const struct command command = {
        "INSTANCE...",
        "Gives new sessions to the instances in turn, and returns reconnections to theirs. It holds no keys. Each "
        "INSTANCE is the HOST:PORT of a 'graphene serve'; they share one identity, and the first has --instance 0.",
        1,
        UINT16_MAX,
        WITH(LISTEN),
        WITH(UDP),
        .run = run};

    return program_run(&command, argc, argv);
}
