#include <hermes/cli.h>
#include <hermes/flow.h>

#include "commands.h"

int main(int argc, char **argv)
{
    static const struct cli_command commands[] = {
        {"record", "Print the record by which nodes pin a controller", command_record},
        {"node", "Wait to be keyed, and run handlers for controllers", command_node},
        {"relay", "Carry the streams of many nodes over one connection", command_relay},
        {"key", "Key every node of a roster, and report each", command_key},
        {"rekey", "Key a roster, and keep renewing its keys", command_rekey},
        {"export", "Give each node a key that it shares with this host", command_export},
        {"scatter", "Send the blocks of a file to the nodes' handlers, and collect the results", command_scatter},
    };

    return cli_main(argc, argv, "One controller keys many nodes at once.", commands, COUNT_OF(commands));
}
