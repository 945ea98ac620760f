#pragma once

/* Call one of these, before anything else that uses OpenSSL. */

/* Makes OpenSSL keep all that it allocates in secret memory. A second call does nothing. */
void openssl_memory_protect(void);

/* Only makes it wipe what it frees. That is far cheaper, and threads do not wait for each other. */
void openssl_memory_wipe(void);
