/* What a program does with a key file through the PKCS#11 module. */
#include <cryptoki/caller.h>
#include <cryptoki/names.h>
#include <hermes/bytes.h>
#include <keytype/operation.h>

#include "checkup.h"
#include "installation.h"

static hermes_status find_key(CK_OBJECT_HANDLE *key, struct caller *caller, struct key_names *names, const char *module,
                              const char *path)
{
    TRY(key_names_of(names, path));
    REQUIRE_ERRNO(setenv(TOKEN_KEYS_VARIABLE, path, true) == 0 && setenv(TOKEN_LOG_VARIABLE, "stderr", true) == 0,
                  "cannot name the key file");
    TRY(caller_open(caller, module, ""));
    *key = caller_find(caller, CKO_PRIVATE_KEY, names->label);
    REQUIRE(*key != CK_INVALID_HANDLE, HERMES_ERR_NOT_FOUND, "it has no key labelled %s", names->label);
    return HERMES_OK;
}

static hermes_status show_key(struct checkup *checkup, const struct caller *caller, const struct key_names *names)
{
    AUTO_BUFFER struct hermes_buffer uri = {0};

    key_names_write_uri(&uri, names);
    TRY(hermes_buffer_status(&uri));
    finding(checkup, VERDICT_OK, "the PKCS#11 module shows the key as %s", (const char *)uri.data);
    if (caller_find(caller, CKO_CERTIFICATE, names->label) == CK_INVALID_HANDLE)
        finding(checkup, VERDICT_NOTE, "it shows no certificate; Java needs the key's chain in %s", names->certificate);
    return HERMES_OK;
}

static hermes_status try_module(struct checkup *checkup, const struct key_file *file, const char *module)
{
    CLEANUP(caller_close) struct caller caller = {0};
    uint8_t message[TRIAL_HANDSHAKE_SIZE];
    struct key_names names;
    CK_OBJECT_HANDLE key;

    TRY(find_key(&key, &caller, &names, module, checkup->key_path));
    TRY(show_key(checkup, &caller, &names));
    if (checkup->counts[VERDICT_FAILURE] > 0 || !(file->permissions & (ALLOW_SIGN | ALLOW_TLS)))
        return HERMES_OK;
    make_trial_handshake(message);
    TRY(caller_sign(&caller, key, file->membership.roster->params.type == KEY_RSA, ARRAY_BYTES(message)));
    finding(checkup, VERDICT_OK, "the PKCS#11 module made a signature");
    if (!(file->permissions & ALLOW_SIGN))
        finding(checkup, VERDICT_NOTE, "most programs that use PKCS#11 need a grant of \"sign\", even as TLS servers");
    return HERMES_OK;
}

void check_pkcs11(struct checkup *checkup, const struct key_file *file)
{
    char module[PATH_MAX];

    if (find_pkcs11_module(module) != HERMES_OK)
        return; /* it is a package of its own, which servers on OpenSSL do not need */
    if (access(checkup->key_path, R_OK) != 0) {
        finding(checkup, VERDICT_NOTE, "the PKCS#11 module shows the key only to users who can read the key file");
    } else if (try_module(checkup, file, module) != HERMES_OK) {
        finding(checkup, VERDICT_FAILURE, "the PKCS#11 module cannot use the key: %s", hermes_error_message());
        remedy("mend what the module has logged above; if it has logged nothing, install hermes-pkcs11 again");
    }
}
