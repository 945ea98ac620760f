/* The state of a cluster as JSON, from which the other two forms are made. docs/status.md has the fields. */
#pragma once

#include <jansson.h>

#include "admin/cluster.h"

DEFINE_AUTO(json_t, json_decref)

/* Nagios's exit codes. A problem is as severe as its alert in deploy/prometheus/alerts.yml. */
enum severity {
    SEVERITY_OK = 0,
    SEVERITY_WARNING = 1,
    SEVERITY_CRITICAL = 2,
    SEVERITY_UNKNOWN = 3,
};

struct findings {
    enum severity worst;
    json_t *problems; /* the critical ones first */
    size_t critical_count;
    uint64_t now;
    uint64_t expiry_notice; /* in seconds */
};

HERMES_PRINTF(3, 4) void findings_add(struct findings *findings, enum severity severity, const char *format, ...);

/* Text that came from a node, made fit for JSON and terminals. Null if it is empty. */
json_t *text_or_null(const char *text);

/* These give NULL if memory is short. */
json_t *report_cluster(const struct cluster *cluster, struct findings *findings);
json_t *report_key(const struct cluster *cluster, const struct managed_key *key, struct findings *findings);

enum charge {
    CHARGE_FAULTY,
    CHARGE_SUSPECTED,
};

/* The members of a key against whom other members make that charge, and who those are. */
json_t *report_accused(const struct cluster *cluster, const struct managed_key *key, enum charge charge,
                       struct findings *findings);

void report_print(const json_t *report);
void report_print_check(const json_t *report, enum severity worst);
