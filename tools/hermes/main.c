#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include <hermes/cli.h>
#include <hermes/flow.h>

#include "admin/admin_commands.h"
#include "adopt/adopt.h"
#include "keyfile/keyfile_commands.h"
#include "plan/plan.h"
#include "probe/probe.h"
#include "server/server_commands.h"

static const struct cli_command commands[] = {
    {"init", "make a cluster and its first admin", command_init},
    {"node", "add, change, replace or remove a node", command_node},
    {"adopt", "move a server's certbot certificates onto split keys", command_adopt},
    {"split", "split an RSA or P-256 key over the nodes", command_split},
    {"keygen", "make a new key on the nodes", command_keygen},
    {"grant", "let a server use a key, and write its key file", command_grant},
    {"revoke", "make a server's key file useless", command_revoke},
    {"reissue", "replace a server's stolen key files, and keep their terms", command_reissue},
    {"reshare", "renew a key's shares now, or change its nodes or threshold", command_reshare},
    {"delete", "have the nodes erase a key", command_delete},
    {"status", "show the nodes, keys and clients", command_status},
    {"admin", "add or remove an admin or a monitor", command_admin},
    {"recover", "replace a lost admin folder, with the root key", command_recover},
    {"passphrase", "change the passphrase of the admin key or the root key", command_passphrase},
    {"config", "print the configuration for OpenSSL or a server", command_config},
    {"doctor", "check that a server can use a key file", command_doctor},
    {"probe", "try key files from this server, and print Prometheus metrics", command_probe},
    {"demo", "run a cluster and Apache on this machine", command_demo},
    {"update", "rewrite key files with the newest list of nodes", command_update},
    {"csr", "make a certificate request, as the admin or with a key file", command_csr},
    {"pubkey", "print the public key of a key file", command_pubkey},
    {"plan", "choose the number of nodes and the threshold", command_plan},
};

/* --home may also come before the command. Returns how many words that took. */
static int take_home(int argc, char **argv)
{
    static const char joined[] = "--home=";

    if (argc > 2 && strcmp(argv[1], "--home") == 0)
        return setenv("HERMES_HOME", argv[2], true) == 0 ? 2 : 0;
    if (argc > 1 && strncmp(argv[1], joined, strlen(joined)) == 0)
        return setenv("HERMES_HOME", argv[1] + strlen(joined), true) == 0 ? 1 : 0;
    return 0;
}

int main(int argc, char **argv)
{
    int taken = take_home(argc, argv);

    /* Other programs of this user must not read an unlocked key, and a limit on core files does not bind a pipe. */
    if (prctl(PR_SET_DUMPABLE, 0) != 0)
        return cli_finish(FAIL_ERRNO("cannot forbid memory dumps"));
    argv[taken] = argv[0];
    return cli_main(argc - taken, argv + taken,
                    "Splits RSA and P-256 keys over a cluster of nodes, and manages who may use them.", commands,
                    COUNT_OF(commands));
}
