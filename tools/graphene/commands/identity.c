/* Identities, and their dealings with a key server. */
#include <hermes/file.h>

#include "commands/commands.h"
#include "trust/directory.h"

enum {
    TOKEN_FILE_LIMIT = 4096
};

static hermes_status make_identity(struct program *program)
{
    const struct options *options = &program->options;
    enum graphene_sig sig = options->policy.sig ? options->policy.sig : GRAPHENE_ED25519;

    TRY(graphene_identity_generate(&program->identity, options->text[OPTION_NAME], sig, options->policy.dh));
    TRY(graphene_identity_save(program->identity, options->words[0]));
    return print_record(graphene_identity_record(program->identity));
}

int command_identity(int argc, char **argv)
{
    static const struct command command = {
        "FILE",
        "Writes a new identity to FILE, which must stay secret, and prints its record, which peers pin. The policy "
        "chooses the group and the signature algorithm of its keys.",
        1,
        1,
        WITH(NAME),
        WITH(POLICY),
        .run = make_identity};

    return program_run(&command, argc, argv);
}

static hermes_status show_record(struct program *program)
{
    TRY(graphene_identity_load(&program->identity, program->options.words[0]));
    return print_record(graphene_identity_record(program->identity));
}

int command_record(int argc, char **argv)
{
    static const struct command command = {"FILE", "Prints the record of the identity in FILE.", 1, 1,
                                           .run = show_record};

    return program_run(&command, argc, argv);
}

static hermes_status show_pin(__attribute__((unused)) void *context, const struct graphene_record *record)
{
    print_row(record, false);
    return HERMES_OK;
}

static hermes_status show_pins(struct program *program)
{
    return graphene_records_read(program->options.words[0], show_pin, NULL);
}

int command_show(int argc, char **argv)
{
    static const struct command command = {
        "FILE",
        "Prints the kid, state, roles and name of each record in FILE. Unless a key server has signed a record, these "
        "are its maker's own claims: read them before you pin it.",
        1, 1, .run = show_pins};

    return program_run(&command, argc, argv);
}

static hermes_status enrol(struct program *program)
{
    AUTO_BUFFER struct hermes_buffer token = {.secret = true};

    TRY(hermes_file_read(program->options.text[OPTION_TOKEN_FILE], TOKEN_FILE_LIMIT, &token));
    TRY(graphene_keys_enrol(&program->peer, program->keys, program->identity, hermes_buffer_bytes(&token)));
    return print_record(program->peer);
}

int command_enrol(int argc, char **argv)
{
    static const struct command command = {
        .about = "Enrols an identity, and prints its record as the key server has signed it. Safe to repeat.",
        .required = WITH(IDENTITY) | WITH_KEYSERVER | WITH(TOKEN_FILE),
        .run = enrol};

    return program_run(&command, argc, argv);
}

static hermes_status look_up(struct program *program)
{
    TRY(graphene_keys_lookup(&program->peer, program->keys, program->options.words[0]));
    TRY(graphene_keys_refresh(program->keys));
    TRY(graphene_directory_check(program->directory, program->peer->kid));
    return print_record(program->peer);
}

int command_lookup(int argc, char **argv)
{
    static const struct command command = {"NAME",
                                           "Prints the record of NAME, if it is valid and not revoked.",
                                           1,
                                           1,
                                           WITH_KEYSERVER,
                                           WITH(SERIAL_FILE),
                                           .run = look_up};

    return program_run(&command, argc, argv);
}

static hermes_status revoke_name(struct program *program)
{
    TRY(graphene_keys_lookup(&program->peer, program->keys, program->options.words[0]));
    TRY(graphene_keys_revoke(program->keys, program->identity, program->peer->kid));
    cli_note("\"%s\" is revoked", program->peer->name);
    return HERMES_OK;
}

int command_revoke(int argc, char **argv)
{
    static const struct command command = {
        "NAME",
        "Revokes the keys of NAME for ever. The identity must be NAME itself, or have the role admin.",
        1,
        1,
        WITH(IDENTITY) | WITH_KEYSERVER,
        .run = revoke_name};

    return program_run(&command, argc, argv);
}
