#include <limits.h>
#include <sodium.h>

#include <hermes/file.h>

#include "commands/commands.h"
#include "keyserver/counter.h"
#include "trust/armor.h"

#define IDENTITY_FILE "identity"
#define DATABASE_FILE "keys.db"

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

static hermes_status run(struct program *program)
{
    AUTO(registry_close) struct registry *registry = NULL;
    AUTO(counter_free) struct counter *counter = NULL;

    TRY(open_state(&registry, program));
    TRY(counter_new(&counter, program->base, registry, graphene_identity_record(program->identity)));
    return program_serve(program,
                         &(struct graphene_server_options){.policy = GRAPHENE_POLICY_SODIUM,
                                                           .identity = program->identity,
                                                           .admit_strangers = true,
                                                           .context = counter,
                                                           .handle = counter_handle,
                                                           .single_link = true,
                                                           .frame_limit = KEYS_REQUEST_LIMIT},
                         NULL);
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

static hermes_status list(struct program *program)
{
    AUTO(registry_close) struct registry *registry = NULL;

    TRY(open_state(&registry, program));
    return registry_list(registry, print_row);
}

static hermes_status revoke_kid(struct registry *registry, const char *text)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    uint8_t kid[GRAPHENE_KID_SIZE];

    REQUIRE(strlen(text) == 2 * sizeof kid &&
                sodium_hex2bin(kid, sizeof kid, text, strlen(text), NULL, NULL, NULL) == 0,
            HERMES_ERR_INVALID, "a kid is 64 hexadecimal digits");
    bool was_valid = registry_find_kid(&record, registry, kid) == HERMES_OK;
    TRY(registry_revoke(registry, kid));
    if (was_valid)
        cli_note("\"%s\" is revoked", record->name);
    else
        cli_note("the kid is revoked; the database had no valid record of it");
    return HERMES_OK;
}

static hermes_status revoke_name(struct registry *registry, const char *name)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    bool had_tokens = false;

    TRY(registry_withdraw(registry, name, &had_tokens));
    if (had_tokens)
        cli_note("the unused tokens for \"%s\" are withdrawn", name);

    hermes_status status = registry_find_name(&record, registry, name);
    if (status != HERMES_OK)
        return status == HERMES_ERR_NOT_FOUND && had_tokens ? HERMES_OK : status;
    TRY(registry_revoke(registry, record->kid));
    cli_note("\"%s\" is revoked", name);
    return HERMES_OK;
}

static hermes_status revoke_here(struct program *program)
{
    const struct options *options = &program->options;
    AUTO(registry_close) struct registry *registry = NULL;

    TRY(open_state(&registry, program));
    return options->word_count ? revoke_name(registry, options->words[0])
                               : revoke_kid(registry, options->text[OPTION_KID]);
}

static const char *check_revoke(const struct options *options)
{
    return !options->word_count == !options->text[OPTION_KID] ? "give either NAME or --kid" : NULL;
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
        .words = "[NAME]",
        .about = "Revokes the keys of NAME for ever, and withdraws its unused tokens. The key server may be running.",
        .most_words = 1,
        .required = WITH(STATE),
        .optional = WITH(KID),
        .check = check_revoke,
        .run = revoke_here};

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
