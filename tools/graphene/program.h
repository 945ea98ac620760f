/* What a command works with. It is all freed, in a safe order, when the command ends. */
#pragma once

#include "event/loop.h"
#include "options.h"

enum {
    MOST_ADDRESSES = 8,
    PUBLIC_FILE_MODE = 0644
};

struct addresses {
    struct hermes_address all[MOST_ADDRESSES];
    size_t count;
};

struct program {
    struct options options;
    struct event_base *base;
    struct graphene_identity *identity;   /* from --identity */
    struct graphene_directory *directory; /* from --trust and --authority */
    struct graphene_keys *keys;           /* from --keyserver */
    char keys_failure[256];               /* the last warning, or empty */

    const struct graphene_record *peer; /* a client's server */
    struct addresses peer_addresses;
};

DEFINE_AUTO(struct graphene_client, graphene_client_free)
DEFINE_AUTO(struct graphene_server, graphene_server_free)
DEFINE_AUTO(struct graphene_listener, graphene_listener_free)
DEFINE_AUTO(struct event, event_free)

/* Parses the options, loads what they name, runs the command, and returns the exit code. */
int program_run(const struct command *command, int argc, char **argv);

HERMES_MUST_USE hermes_status resolve_first(const char *text, struct hermes_address *out);
HERMES_MUST_USE hermes_status print_record(const struct graphene_record *record);

/* The kid, state, roles and name, separated by tabs. */
void print_row(const struct graphene_record *record, bool revoked);

/* Keeps the directory current, if there is a key server. */
HERMES_MUST_USE hermes_status program_subscribe(struct program *program);

/* For commands that call the server at the address in their first word. The first is their check of options. */
const char *check_client_options(const struct options *options);
HERMES_MUST_USE hermes_status program_find_server(struct program *program);
HERMES_MUST_USE hermes_status program_new_client(struct graphene_client **out, const struct program *program);

/* Says where it listens, and runs the loop until SIGTERM or SIGINT. SIGHUP reads the --trust files again. */
HERMES_MUST_USE hermes_status program_loop(struct program *program, const struct hermes_address *listening);

/* Listens as --listen and --udp say, and then runs the loop. The extension may be NULL. */
HERMES_MUST_USE hermes_status program_serve(struct program *program, const struct graphene_server_options *options,
                                            const struct graphene_extension *extension);
