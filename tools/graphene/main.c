#include "commands/commands.h"

static const struct cli_command commands[] = {
    {"identity", "make an identity, and print its record", command_identity},
    {"record", "print the record of an identity", command_record},
    {"show", "print the names and roles in a file of records", command_show},
    {"serve", "answer requests, or be the far end of a tunnel", command_serve},
    {"send", "send one request, and print the response", command_send},
    {"tunnel", "carry local TCP connections to a server", command_tunnel},
    {"front-end", "spread clients over several instances of a server", command_front_end},
    {"verify", "check a receipt offline", command_verify},
    {"keyserver", "set up, run and manage a key server", command_keyserver},
    {"enrol", "enrol an identity at a key server", command_enrol},
    {"lookup", "fetch a record from a key server", command_lookup},
    {"revoke", "revoke an identity at a key server", command_revoke},
};

int main(int argc, char **argv)
{
    return cli_main(argc, argv, "Mutually authenticated requests and responses between services.", commands,
                    COUNT_OF(commands));
}
