#include <sys/stat.h>

#include "commands/commands.h"

static const struct cli_command commands[] = {
    {"simulate", "try the protocol on one file, with a company in each row", command_simulate},
    {"init", "make a member's keys", command_init},
    {"register", "join a peer group for a KPI", command_register},
    {"contribute", "contribute your KPIs from a CSV file", command_contribute},
    {"fetch", "get verified statistics, as a table, JSON or an HTML report", command_fetch},
    {"leave", "leave a KPI for good", command_leave},
    {"provider", "host the service", command_provider},
    {"authority", "keep the roll of members", command_authority},
};

int main(int argc, char **argv)
{
    umask(077); /* SQLite would let everybody read a member's values */
    return cli_main(argc, argv,
                    "Compares companies' key figures (KPIs) in encrypted form, through a provider.\n"
                    "By default the provider learns only statistics, even together with three members. A KPI with "
                    "exact ranks gives that up.",
                    commands, COUNT_OF(commands));
}
