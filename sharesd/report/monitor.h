/* /metrics and /health over HTTP. It has a thread of its own, so a scrape delays no signature, and a node that is stuck
 * can still say so. */
#pragma once

#include "addresses/watch.h"
#include "control/control.h"

struct monitor;

/* The event loop stores hermes_now_ms() in *heartbeat every second. All three must outlive the monitor. */
HERMES_MUST_USE hermes_status monitor_start(struct monitor **out, const char *endpoint, struct control *control,
                                            struct address_watch *addresses, const atomic_uint_least64_t *heartbeat,
                                            bool encrypted);
void monitor_stop(struct monitor *monitor);
