/* OPERATE, from the request to the reply and its audit line. It runs on the event loop. */
#pragma once

#include <hermes/graphene_server.h>
#include <keytype/operation.h>

#include "addresses/watch.h"
#include "report/usage.h"
#include "signing/access.h"
#include "signing/cosigner.h"
#include "signing/workers.h"

/* Fill in the first four and leave the rest zero. */
struct signer {
    const struct keyring *keyring;
    struct workers *workers;
    struct cosigner *cosigner;
    struct address_watch *addresses;
    size_t in_flight;
    struct hashes hashes;
    struct usage_log usage;
};

/* Ends the call, now or later. */
void signer_handle(struct signer *signer, struct graphene_call *call, const struct caller *caller,
                   struct hermes_bytes message);

/* For cosigner_options.finish. */
void signer_finish_run(void *order, const struct joint_outcome *outcome);

/* Call it once a second. */
void signer_sweep(struct signer *signer);

void signer_clear(struct signer *signer);
