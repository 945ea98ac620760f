/* Waiting for the nodes inside one of OpenSSL's ASYNC jobs, so that the host's thread can serve others meanwhile. */
#pragma once

#include <client/client.h>

bool async_can_pause(void);

/* A wait hook for client.h. The context tells this instance of the provider from others. */
HERMES_MUST_USE hermes_status async_wait(void *context, struct client_call *call, const struct pollfd *fds,
                                         size_t count);
