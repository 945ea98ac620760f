/* sharesd.conf: lines of "name = value". */
#pragma once

#include <limits.h>

#include <hermes/address.h>
#include <hermes/buffer.h>

#define CONFIG_NAME "sharesd.conf"
#define AUDIT_STDERR "stderr"
#define AUDIT_OFF "off"

enum {
    LISTEN_MAX = 8,
    WORKERS_MAX = 256,
    ENDPOINT_SIZE = HERMES_HOST_SIZE + sizeof "[]:65535"
};

struct config {
    size_t listen_count;
    char listen[LISTEN_MAX][ENDPOINT_SIZE];
    unsigned workers; /* 0 for one a CPU */
    uint32_t timeout_ms;
    char metrics[ENDPOINT_SIZE]; /* empty for none */
    char audit[PATH_MAX];        /* a path, AUDIT_STDERR or AUDIT_OFF */
    bool lists_each_handshake;
    char storage_key[PATH_MAX]; /* empty for none */
};

/* Errors name the file and the line. out is untouched after a failure. */
HERMES_MUST_USE hermes_status config_parse(struct config *out, const char *path, struct hermes_bytes text);
HERMES_MUST_USE hermes_status config_load(struct config *out, const char *path);

/* For values from the command line. The first takes a list with commas. */
HERMES_MUST_USE hermes_status config_add_listen(struct config *config, const char *list);
HERMES_MUST_USE hermes_status config_set_metrics(struct config *config, const char *address);

/* Appends the text of a new node's file, with its listen addresses and storage key. */
void config_write_first(struct hermes_buffer *out, const struct config *config);
