/* The authority works offline. Its folder holds its identity and the roll, which every change signs afresh. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

#include <hermes/clock.h>
#include <hermes/file.h>

#include "commands/commands.h"
#include "common/dealer.h"

#define EDIT_OPTIONS (WITH_OPTION(HOME) | WITH_OPTION(VALID))

struct office {
    struct identity *identity;
    struct roll roll;
    char path[PATH_MAX];
    int lock;
};

static void office_close(struct office *office)
{
    close_at_exit(&office->lock);
    roll_free(&office->roll);
    identity_free(office->identity);
}

#define AUTO_OFFICE(name) CLEANUP(office_close) struct office name = {.lock = -1}

static hermes_status office_open(struct office *office, const char *folder)
{
    AUTO_BUFFER struct hermes_buffer file = {0};

    TRY(identity_load(&office->identity, folder, ROLE_AUTHORITY));
    office->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE_ERRNO(office->lock >= 0 && flock(office->lock, LOCK_EX) == 0, "cannot lock %s", folder);
    TRY(hermes_path_join(office->path, folder, "roll"));

    hermes_status status = hermes_file_read(office->path, ROLL_MAX_SIZE, &file);
    if (status == HERMES_ERR_NOT_FOUND)
        return HERMES_OK;
    TRY(status);
    TRY_IN(roll_decode(&office->roll, hermes_buffer_bytes(&file), office->identity->authority), "%s", office->path);
    return HERMES_OK;
}

static void advance(struct roll *roll, const struct arguments *arguments)
{
    roll->serial++;
    roll->not_after = hermes_unix_time() + arguments->valid_ms / 1000;
}

static hermes_status save_roll(const struct office *office)
{
    AUTO_BUFFER struct hermes_buffer encoding = {0};

    TRY(roll_encode(&encoding, &office->roll, office->identity));
    return hermes_file_replace(office->path, hermes_buffer_bytes(&encoding), 0644);
}

static void announce(const char *path)
{
    cli_note("Wrote %s. It takes effect once the provider has loaded it.", path);
}

static hermes_status publish(struct office *office, const struct arguments *arguments)
{
    advance(&office->roll, arguments);
    TRY(save_roll(office));
    announce(office->path);
    return HERMES_OK;
}

static hermes_status init(const struct arguments *arguments)
{
    return initialise(arguments, ROLE_AUTHORITY);
}

static hermes_status appoint(const struct arguments *arguments)
{
    AUTO_OFFICE(office);
    struct public_keys keys;

    TRY(token_parse(ROLE_PROVIDER, arguments->words[1], &keys));
    TRY(office_open(&office, arguments->folder));
    TRY(roll_appoint(&office.roll, arguments->words[0], &keys));
    return publish(&office, arguments);
}

static hermes_status admit(const struct arguments *arguments)
{
    AUTO_OFFICE(office);
    struct public_keys keys;

    TRY(token_parse(ROLE_MEMBER, arguments->words[1], &keys));
    TRY(office_open(&office, arguments->folder));
    TRY(roll_admit(&office.roll, arguments->words[0], &keys));
    return publish(&office, arguments);
}

static hermes_status revoke_member(const struct arguments *arguments)
{
    AUTO_OFFICE(office);

    TRY(office_open(&office, arguments->folder));
    TRY(roll_revoke(&office.roll, arguments->words[0]));
    return publish(&office, arguments);
}

/* The roll is saved first, so that no two sets of keys share its serial. */
static hermes_status deal(const struct arguments *arguments)
{
    AUTO_OFFICE(office);
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer set = {0};
    AUTO_BUFFER struct hermes_buffer report = {0};
    char path[PATH_MAX];

    TRY(office_open(&office, arguments->folder));
    TRY(hermes_path_join(path, arguments->folder, "keys"));
    TRY(hermes_file_read(arguments->words[0], KEY_FILE_MAX_SIZE, &request));
    advance(&office.roll, arguments);
    TRY_IN(dealer_answer(&set, &report, &(struct deal){office.identity, &office.roll, arguments->colluders},
                         hermes_buffer_bytes(&request)),
           "%s", arguments->words[0]);
    TRY(save_roll(&office));
    TRY(hermes_file_replace(path, hermes_buffer_bytes(&set), 0644));
    TRY(print_result(&report));
    announce(path);
    return HERMES_OK;
}

static hermes_status renew(const struct arguments *arguments)
{
    AUTO_OFFICE(office);

    TRY(office_open(&office, arguments->folder));
    return publish(&office, arguments);
}

static hermes_status list(const struct arguments *arguments)
{
    AUTO_OFFICE(office);

    TRY(office_open(&office, arguments->folder));
    for (size_t i = 0; i < office.roll.count; i++)
        printf("%s%s\n", office.roll.members[i].name, office.roll.members[i].revoked ? " (revoked)" : "");
    return HERMES_OK;
}

SUBCOMMAND(run_init, init, NULL, "Makes the authority's key, and prints the token that all others need.", 0,
           WITH_OPTION(HOME))
SUBCOMMAND(run_appoint, appoint, "HOST:PORT TOKEN", "Names the provider, and where members reach it.", 0, EDIT_OPTIONS)
SUBCOMMAND(run_admit, admit, "NAME TOKEN",
           "Puts a company on the roll. Make sure of who sent the token: each false member helps the provider to read "
           "others' values.",
           0, EDIT_OPTIONS)
SUBCOMMAND(run_revoke, revoke_member, "NAME", "Ends a membership.", 0, EDIT_OPTIONS)
SUBCOMMAND(run_deal, deal, "REQUEST",
           "Makes a key for each peer group in the provider's request, splits it among the group and erases it. This "
           "also renews the roll. Members trust you not to keep the keys.",
           0, EDIT_OPTIONS | WITH_OPTION(COLLUDERS))
SUBCOMMAND(run_renew, renew, NULL, "Signs the roll again, with a later expiry.", 0, EDIT_OPTIONS)
SUBCOMMAND(run_list, list, NULL, "Prints the members' names.", 0, WITH_OPTION(HOME))

int command_authority(int argc, char **argv)
{
    static const struct cli_command commands[] = {
        {"init", "make the authority's key", run_init},
        {"appoint", "name the provider", run_appoint},
        {"admit", "put a company on the roll", run_admit},
        {"revoke", "end a membership", run_revoke},
        {"deal", "split a new key among each peer group", run_deal},
        {"renew", "extend the roll's life", run_renew},
        {"list", "print the members", run_list},
    };

    return cli_dispatch(argc, argv, "Keeps the roll of members. The authority must be independent of the provider.",
                        commands, COUNT_OF(commands));
}
