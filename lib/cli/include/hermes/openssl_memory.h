#pragma once

/* Makes OpenSSL keep all that it allocates in secret memory. Call it before anything else that uses OpenSSL. */
void openssl_memory_protect(void);
