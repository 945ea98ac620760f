/* Questions to all of a key's nodes at once, for tools. Each waits for every node, or until the key file's deadline. */
#pragma once

#include <client/client.h>

/* Replaces the file's membership with the newest that its nodes, and those that they name, can prove.
 * HERMES_ERR_UNREACHABLE if none answered, and HERMES_ERR_NOT_FOUND if the key was deleted; the file is then as it was.
 */
HERMES_MUST_USE hermes_status key_file_fetch_members(struct key_file *file, bool *changed);

enum {
    PROBLEM_SIZE = 96 + 3 * NAME_SIZE, /* a refusal names the client twice, and the key */
    SIGNING_TEST_PROBLEM_SIZE = 512,
};

struct node_report {
    char name[NAME_SIZE];
    char address[HERMES_ADDRESS_TEXT_SIZE]; /* the one that answered, or the last one tried */

    /* HERMES_OK if it sent a partial that is not known to be wrong, or has a share if the nodes sign jointly.
     *   HERMES_ERR_UNREACHABLE, HERMES_ERR_TIMEOUT  no answer
     *   HERMES_ERR_DENIED                           it refuses this client
     *   HERMES_ERR_NOT_FOUND                        it has no share
     *   HERMES_ERR_VERIFY                           it has another identity, or is suspected of a wrong partial */
    hermes_status status;
    char problem[PROBLEM_SIZE]; /* empty with HERMES_OK */
    uint64_t epoch;             /* of its share */
    uint64_t latency_us;        /* from request to reply, without the handshake */
};

struct signing_test {
    bool file_is_stale; /* the nodes have a newer member list, to which the reports refer */
    bool key_is_deleted;
    bool can_sign;                           /* the partials gave a valid result */
    char problem[SIGNING_TEST_PROBLEM_SIZE]; /* if not, and enough nodes are well: why they cannot sign together */
    unsigned threshold;
    size_t count;
    struct node_report nodes[INDEX_MAX];
};

/* Asks each member for its partial of a test operation that the client's grant allows. What the nodes do is reported in
 * *out, and is no failure of the call. */
HERMES_MUST_USE hermes_status signing_test_run(struct signing_test *out, const struct key_file *file);

/* The nodes that would do their part, and those that answer at all. */
unsigned signing_test_count_ready(const struct signing_test *test);
unsigned signing_test_count_in_reach(const struct signing_test *test);
