/* The state of a cluster as JSON, from which the other two forms are made. docs/status.md has the fields. */
#pragma once

#include <jansson.h>

#include "admin/cluster.h"
#include "admin/like_lines.h"

DEFINE_AUTO(json_t, json_decref)

/* Nagios's exit codes. A problem is as severe as its alert in deploy/prometheus/alerts.yml. */
enum severity {
    SEVERITY_OK = 0,
    SEVERITY_WARNING = 1,
    SEVERITY_CRITICAL = 2,
    SEVERITY_UNKNOWN = 3,
};

enum {
    MESSAGE_SIZE = 1024
};

struct findings {
    enum severity worst;
    json_t *problems; /* the critical ones first */
    size_t critical_count;
    struct like_lines critical, warnings; /* the same problems, folded */
    bool short_of_memory;
    uint64_t now;
    uint64_t expiry_notice; /* in seconds */
};

void findings_clear(struct findings *findings);

/* `key` is NULL for a problem of no one key. */
HERMES_PRINTF(4, 5)
void findings_add(struct findings *findings, enum severity severity, const struct managed_key *key, const char *format,
                  ...);

/* The same for a message that is folded by another likeness than its text; see like_lines_add. */
void findings_add_like(struct findings *findings, enum severity severity, const struct managed_key *key,
                       const char *message, const char *likeness);

/* Text that came from a node, made fit for JSON and terminals. Null if it is empty. */
json_t *text_or_null(const char *text);

/* These give NULL if memory is short. With `chosen` keys, the report leaves out the nodes that have no part in them. */
json_t *report_cluster(const struct cluster *cluster, const struct key_set *chosen, struct findings *findings);
json_t *report_key(const struct cluster *cluster, const struct managed_key *key, struct findings *findings);

enum charge {
    CHARGE_FAULTY,
    CHARGE_SUSPECTED,
};

/* The members of a key against whom other members make that charge, and who those are. */
json_t *report_accused(const struct cluster *cluster, const struct managed_key *key, enum charge charge,
                       struct findings *findings);

void report_print_detail(const json_t *report);
HERMES_MUST_USE hermes_status report_print_summary(const json_t *report, const struct findings *findings);
void report_print_check(const json_t *report, const struct findings *findings);
