#include <stdlib.h>
#include <string.h>

#include <hermes/cli.h>
#include <hermes/flow.h>

#if __has_include("keyfile/keyfile_commands.h")
#include "keyfile/keyfile_commands.h"
#endif
#if __has_include("plan/plan.h")
#include "plan/plan.h"
#endif
#if __has_include("server/server_commands.h")
#include "server/server_commands.h"
#endif

static const struct cli_command commands[] = {
#if __has_include("server/server_commands.h")
    {"config", "print the configuration for OpenSSL or a server", command_config},
    {"doctor", "check that a server can use a key file", command_doctor},
    {"demo", "run a cluster and Apache on this machine", command_demo},
#endif
#if __has_include("keyfile/keyfile_commands.h")
    {"update", "rewrite key files with the newest list of nodes", command_update},
    {"csr", "make a certificate request with a key file", command_csr},
    {"pubkey", "print the public key of a key file", command_pubkey},
#endif
#if __has_include("plan/plan.h")
    {"plan", "choose the number of nodes and the threshold", command_plan},
#endif
};

int main(int argc, char **argv)
{
    return cli_main(argc, argv, "Splits RSA keys over a cluster of nodes, and manages who may use them.", commands,
                    COUNT_OF(commands));
}
