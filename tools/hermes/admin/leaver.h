/* The grants that a removed admin leaves behind. That admin has seen their key files, or chosen their terms. */
#pragma once

#include "admin/cluster.h"

struct leaver {
    const char *name;
    struct signing_key key; /* zero if an earlier run has taken it off the list */
};

/* Prints them, and those whose maker is unknown, for every fetched key. Returns how many are the leaver's. */
size_t leaver_list_grants(const struct cluster *cluster, const struct leaver *leaver);

/* Revokes the leaver's in every fetched key, and fails unless that is decided. */
HERMES_MUST_USE hermes_status leaver_revoke_grants(struct cluster *cluster, const struct leaver *leaver);
