/* What the commands share: their options, the event loop, and whom they are and trust. */
#pragma once

#include <event2/event.h>
#include <stdio.h>
#include <string.h>

#include <hermes/ccbke.h>
#include <hermes/cli.h>
#include <hermes/clock.h>
#include <hermes/flow.h>
#include <hermes/graphene_keys.h>

enum {
    MAX_REPEATS = 64, /* of an option */
    FIRST_OWN_OPTION = 0x200
};

struct setup {
    const char *identity_path, *record_path, *authority_path, *serial_path, *keyserver, *roster_path;
    const char *pin_paths[MAX_REPEATS];
    size_t pin_count;

    struct event_base *base;
    struct event *signals[3];
    bool must_stop;
    struct graphene_keys *keys;
    struct hermes_buffer usual_serial_path;
    struct ccbke_roster *roster;
    struct ccbke_controller *controller;
    struct ccbke_controller_options options; /* its credentials also serve a node */
};

/* Children for argp, whose input is the struct setup. The controller's takes the first argument as the roster. */
extern const struct argp_child identity_children[], controller_children[];

/* Also raises the limit on descriptors as far as it goes. */
HERMES_MUST_USE hermes_status setup_loop(struct setup *setup);

/* Each includes the one before. From then on the loop follows the key server, if there is one. */
HERMES_MUST_USE hermes_status setup_identity(struct setup *setup);
HERMES_MUST_USE hermes_status setup_controller(struct setup *setup);

/* Rereads the files of --trust. After a failure it warns, and keeps what it had. */
void setup_reload(struct setup *setup);

/* From now on SIGHUP reloads, and SIGINT and SIGTERM interrupt nothing but setup_idle. */
HERMES_MUST_USE hermes_status setup_signals(struct setup *setup);

/* Runs the loop until one of those two has come, or for this long: then it returns HERMES_ERR_TIMEOUT. */
HERMES_MUST_USE hermes_status setup_idle(struct setup *setup, uint64_t ms);
void setup_free(struct setup *setup);

DEFINE_AUTO(struct event, event_free)
DEFINE_AUTO(const struct graphene_record, graphene_record_release)
