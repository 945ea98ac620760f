/* For RSA only. Turns the nodes' partials for one input x into its root y, whatever some of the nodes send.
 *
 * One thread uses a combiner at a time. Its work is not constant-time, so x and y must be public or blinded. */
#pragma once

#include <hermes/buffer.h>
#include <keytype/scheme.h>

enum {
    SHARING_LABEL_SIZE = 48,
    COMBINER_NODES = 64,
    COMBINER_REPLIES_PER_NODE = 4,
};

/* Bit n stands for the node that the caller tagged n. */
typedef uint64_t node_set;

struct combiner;

/* x has the width of the modulus, and must be above 0 and below it. */
HERMES_MUST_USE hermes_status combiner_new(struct combiner **out, struct scheme *scheme, const uint8_t *x);
void combiner_free(struct combiner *combiner);

/* Only `node` and `suspect` are trusted. Replies are combined only if they agree in sharing and threshold. */
struct combiner_reply {
    unsigned node; /* the caller's tag for the authenticated peer, below COMBINER_NODES */
    bool suspect;  /* it has been wrong before, so subsets without it go first */
    uint8_t sharing[SHARING_LABEL_SIZE];
    unsigned threshold;
    unsigned index;
    struct hermes_bytes value;
};

/* Copies the reply, and computes nothing. A node's second reply for one sharing and threshold is passed over.
 * HERMES_ERR_MALFORMED if it cannot be a partial, and HERMES_ERR_LIMIT if the node has named too many sharings; both
 * are that node's fault, and the combiner stays usable. */
HERMES_MUST_USE hermes_status combiner_add(struct combiner *combiner, const struct combiner_reply *reply);

/* Tries the subsets that no earlier call has. y is written only with HERMES_OK, and then y^e = x.
 *
 * HERMES_ERR_NOT_FOUND: no sharing has a threshold of replies yet. HERMES_ERR_VERIFY: every subset is wrong. Add more
 * replies after either. HERMES_ERR_TIMEOUT: subsets are left at the deadline, a value of hermes_now_ms, and the next
 * call goes on with them. One subset is tried however late it is. */
HERMES_MUST_USE hermes_status combiner_solve(struct combiner *combiner, uint8_t *y, uint64_t deadline_ms);

/* The fewest further replies that could give a result, going by the thresholds that the nodes claim: at least 1 until
 * it is solved, and 0 from then on. */
unsigned combiner_missing(const struct combiner *combiner);

/* Once it is solved: the nodes whose replies gave the result. */
node_set combiner_used(const struct combiner *combiner);

/* Once it is solved: the nodes suspected of a wrong partial for the sharing that gave the result. Costs one combination
 * for each reply of that sharing that was not used. Only a hint for routing, since two liars can frame a third node. */
HERMES_MUST_USE hermes_status combiner_blame(struct combiner *combiner, node_set *wrong);
