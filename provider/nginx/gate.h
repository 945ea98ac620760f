/* Stops a server's handshake just before it signs with a split key, and again just after. */
#pragma once

#include "nginx_api.h"

/* Applies to the handshakes that begin in this context, or that their server name leads to it. */
ngx_int_t gate_install(const ngx_ssl_t *ssl);
