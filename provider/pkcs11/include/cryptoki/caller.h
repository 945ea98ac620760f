/* Using a key through any PKCS#11 module, as a program does. For the doctor and the benchmark. */
#pragma once

#include <cryptoki/api.h>
#include <hermes/buffer.h>

struct caller {
    CK_FUNCTION_LIST *module; /* NULL unless it is initialized */
    CK_SESSION_HANDLE session;
};

/* Logs in to the first token. Start from zeros, and close it even after a failure. The module stays loaded. */
HERMES_MUST_USE hermes_status caller_open(struct caller *caller, const char *module_path, const char *pin);
void caller_close(struct caller *caller);

/* The first object of that class and label, or CK_INVALID_HANDLE. */
CK_OBJECT_HANDLE caller_find(const struct caller *caller, CK_OBJECT_CLASS class, const char *label);

/* Signs as TLS 1.3 does, with SHA-256 and for RSA with PSS, and drops the signature. */
HERMES_MUST_USE hermes_status caller_sign(const struct caller *caller, CK_OBJECT_HANDLE key, bool is_rsa,
                                          struct hermes_bytes message);
