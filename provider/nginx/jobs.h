/* Runs the signing step of handshakes in OpenSSL's ASYNC jobs, from nginx's event loop. */
#pragma once

#include "nginx_api.h"

/* Lives in its connection's pool. */
struct handshake {
    ngx_connection_t *connection;
    ngx_queue_t link;
    bool is_queued;
    bool is_signed;
};

/* Called once in each worker. */
ngx_int_t jobs_start(ngx_cycle_t *cycle);

bool jobs_can_run(void);

/* Once nginx is back in its event loop and a job is free, calls ngx_ssl_handshake in that job. Until then nginx may
 * close the connection. A second call keeps the place in the queue. */
void jobs_enqueue(struct handshake *handshake);

void jobs_dequeue(struct handshake *handshake);
