#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>

#include <hermes/file.h>

#include "commands/commands.h"
#include "keyserver/registry.h"
#include "trust/armor.h"

#define IDENTITY_FILE "identity"
#define DATABASE_FILE "keys.db"

struct keyserver {
    struct registry *registry;
    const struct graphene_record *authority;
};

static hermes_status open_state(struct registry **out, struct program *program)
{
    const char *folder = program->options.text[OPTION_STATE];
    char path[PATH_MAX];

    TRY(hermes_path_join(path, folder, IDENTITY_FILE));
    REQUIRE(access(path, F_OK) == 0, HERMES_ERR_NOT_FOUND,
            "%s holds no key server that this user can read; see 'graphene keyserver init'", folder);
    TRY(graphene_identity_load(&program->identity, path));
    TRY(hermes_path_join(path, folder, DATABASE_FILE));
    return registry_open(out, path, false, program->identity);
}

/* The identity comes last. So an interrupted run can be repeated, and a lost database is never replaced by an empty
 * one, which would take back every revocation. */
static hermes_status init(struct program *program)
{
    const char *const *text = program->options.text;
    AUTO(registry_close) struct registry *registry = NULL;
    char identity_path[PATH_MAX];
    char database_path[PATH_MAX];

    TRY(hermes_folder_create(text[OPTION_STATE]));
    TRY(hermes_path_join(identity_path, text[OPTION_STATE], IDENTITY_FILE));
    TRY(hermes_path_join(database_path, text[OPTION_STATE], DATABASE_FILE));
    if (access(identity_path, F_OK) == 0) {
        TRY(open_state(&registry, program));
    } else {
        TRY(graphene_identity_generate(&program->identity, text[OPTION_NAME] ? text[OPTION_NAME] : "keyserver",
                                       GRAPHENE_ED25519, GRAPHENE_X25519));
        TRY(registry_open(&registry, database_path, true, program->identity));
        TRY(graphene_identity_save(program->identity, identity_path));
    }
    return print_record(graphene_identity_record(program->identity));
}

static void handle(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    const struct keyserver *keyserver = context;
    AUTO_BUFFER struct hermes_buffer reply = {0};

    registry_answer(keyserver->registry, keyserver->authority, payload, &reply);
    if (reply.failure != HERMES_OK) {
        graphene_call_refuse(call, reply.failure);
        return;
    }
    if (reply.data[0] == HERMES_ERR_SYSTEM)
        cli_warn("%s", hermes_error_message());
    graphene_call_respond(call, hermes_buffer_bytes(&reply));
}

static hermes_status run(struct program *program)
{
    AUTO(registry_close) struct registry *registry = NULL;

    TRY(open_state(&registry, program));
    struct keyserver keyserver = {registry, graphene_identity_record(program->identity)};
    return program_serve(program, &(struct graphene_server_options){.policy = GRAPHENE_POLICY_SODIUM,
                                                                    .identity = program->identity,
                                                                    .admit_strangers = true,
                                                                    .context = &keyserver,
                                                                    .handle = handle,
                                                                    .single_link = true,
                                                                    .frame_limit = KEYS_REQUEST_LIMIT});
}

static hermes_status invite(struct program *program)
{
    const struct options *options = &program->options;
    AUTO(registry_close) struct registry *registry = NULL;
    AUTO_BUFFER struct hermes_buffer text = {.secret = true};
    AUTO_SECRET uint8_t *token = hermes_secret_alloc(TOKEN_SIZE);

    REQUIRE_MEMORY(token);
    TRY(open_state(&registry, program));
    TRY(registry_invite(registry, &(struct invitation){options->words[0], options->roles, options->lifetime_s}, token));
    graphene_armor_write(&text, "token", HERMES_BYTES(token, TOKEN_SIZE));
    TRY(hermes_buffer_status(&text));
    return hermes_file_write_all(STDOUT_FILENO, "the token", hermes_buffer_bytes(&text));
}

static void print_row(const struct graphene_record *record, bool revoked)
{
    char kid[2 * GRAPHENE_KID_SIZE + 1];
    bool expired = record->not_after && record->not_after < hermes_unix_time();

    printf("%s\t%s\t0x%08" PRIx32 "\t%s\n", sodium_bin2hex(kid, sizeof kid, record->kid, sizeof record->kid),
           revoked   ? "revoked"
           : expired ? "expired"
                     : "valid",
           record->roles, record->name);
}

static hermes_status list(struct program *program)
{
    AUTO(registry_close) struct registry *registry = NULL;

    TRY(open_state(&registry, program));
    return registry_list(registry, print_row);
}

static hermes_status revoke_name(struct program *program)
{
    AUTO(registry_close) struct registry *registry = NULL;

    TRY(open_state(&registry, program));
    TRY(registry_find_name(&program->peer, registry, program->options.words[0]));
    TRY(registry_revoke(registry, program->peer->kid));
    cli_note("\"%s\" is revoked", program->peer->name);
    return HERMES_OK;
}

static int command_init(int argc, char **argv)
{
    static const struct command command = {
        .about = "Sets up a key server, unless the folder holds one, and prints its record for --authority.",
        .required = WITH(STATE),
        .optional = WITH(NAME),
        .run = init};

    return program_run(&command, argc, argv);
}

static int command_run(int argc, char **argv)
{
    static const struct command command = {
        .about = "Runs the key server until SIGTERM.", .required = WITH(STATE) | WITH(LISTEN), .run = run};

    return program_run(&command, argc, argv);
}

static int command_invite(int argc, char **argv)
{
    static const struct command command = {
        "NAME",
        "Prints a secret token with which one identity named NAME can enrol, within a week.",
        1,
        1,
        WITH(STATE),
        WITH(ROLES) | WITH(LIFETIME),
        .run = invite};

    return program_run(&command, argc, argv);
}

static int command_list(int argc, char **argv)
{
    static const struct command command = {
        .about = "Prints the kid, state, roles and name of each record, separated by tabs.",
        .required = WITH(STATE),
        .run = list};

    return program_run(&command, argc, argv);
}

static int command_revoke_here(int argc, char **argv)
{
    static const struct command command = {
        "NAME",      "Revokes the keys of NAME for ever. The key server may be running.",
        1,           1,
        WITH(STATE), .run = revoke_name};

    return program_run(&command, argc, argv);
}

int command_keyserver(int argc, char **argv)
{
    static const struct cli_command commands[] = {
        {"init", "set up a key server, and print its record", command_init},
        {"run", "run it", command_run},
        {"invite", "print a token for enrolling", command_invite},
        {"list", "list the records", command_list},
        {"revoke", "revoke a record", command_revoke_here},
    };

    return cli_dispatch(argc, argv, "The key server enrols identities, signs their records and publishes revocations.",
                        commands, COUNT_OF(commands));
}
