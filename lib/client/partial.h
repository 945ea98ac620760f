/* From a node's reply to the combiner. */
#pragma once

#include <threshold/messages.h>

#include "view.h"

/* Fails if the reply contradicts the signed roster of its sharing, or cannot be a partial. Where that roster is not
 * known, the node's word is taken: a false one gives no result. */
HERMES_MUST_USE hermes_status partial_add(struct combiner *combiner, const struct view *view, unsigned node,
                                          bool suspect, const struct operate_reply *reply);
