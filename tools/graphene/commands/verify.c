#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

#include <hermes/file.h>

#include "commands/commands.h"

static hermes_status check_file(const char *path, const uint8_t expected[GRAPHENE_HASH_SIZE], const char *what)
{
    AUTO_BUFFER struct hermes_buffer contents = {0};
    uint8_t hash[GRAPHENE_HASH_SIZE];

    if (!path)
        return HERMES_OK;
    TRY(hermes_file_read(path, GRAPHENE_MAX_FRAME_LIMIT, &contents));
    graphene_hash(hash, GRAPHENE_PARTS(hermes_buffer_bytes(&contents)));
    REQUIRE(compare_hashes(hash, expected) == 0, HERMES_ERR_VERIFY, "%s is not the %s of this receipt", path, what);
    return HERMES_OK;
}

static void print_hash(const char *label, const uint8_t hash[GRAPHENE_HASH_SIZE])
{
    char hex[2 * GRAPHENE_HASH_SIZE + 1];

    printf("%s: %s\n", label, sodium_bin2hex(hex, sizeof hex, hash, GRAPHENE_HASH_SIZE));
}

static hermes_status verify(struct program *program)
{
    const struct options *options = &program->options;
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    struct graphene_receipt receipt;

    TRY(hermes_file_read(options->words[0], GRAPHENE_RECEIPT_LIMIT, &encoded));
    if (program->keys)
        TRY(graphene_keys_refresh(program->keys));
    TRY_IN(graphene_receipt_verify(&receipt, hermes_buffer_bytes(&encoded), program->directory), "%s",
           options->words[0]);
    program->peer = receipt.signer;
    TRY(check_file(options->text[OPTION_PAYLOAD], receipt.payload_hash, "payload"));
    TRY(check_file(options->text[OPTION_REQUEST], receipt.request_hash, "request"));

    printf("kind: %s\nsigner: %s\n", receipt.is_response ? "response" : "request", receipt.signer->name);
    print_hash("signer-kid", receipt.signer->kid);
    print_hash("recipient-kid", receipt.recipient);
    printf("claimed-time: %" PRIu64 "\n", receipt.time);
    print_hash("payload-hash", receipt.payload_hash);
    if (receipt.is_response)
        print_hash("request-hash", receipt.request_hash);
    return HERMES_OK;
}

static const char *check(const struct options *options)
{
    return options->text[OPTION_TRUST] || options->text[OPTION_AUTHORITY] ? NULL : "give --trust or --authority";
}

int command_verify(int argc, char **argv)
{
    static const struct command command = {
        "RECEIPT",
        "Checks a receipt, and prints what it proves. It needs no network; with --keyserver it also refuses a signer "
        "that has been revoked since.",
        1,
        1,
        .optional = WITH(TRUST) | WITH_KEYSERVER | WITH(PAYLOAD) | WITH(REQUEST),
        .check = check,
        .run = verify};

    return program_run(&command, argc, argv);
}
