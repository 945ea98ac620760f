#include "installation.h"

#include <libgen.h>
#include <openssl/crypto.h>
#include <string.h>

#include <hermes/file.h>
#include <hermes/flow.h>

hermes_status find_self(char *out)
{
    REQUIRE_ERRNO(realpath("/proc/self/exe", out), "cannot tell where this program is");
    return HERMES_OK;
}

static hermes_status find_beside_self(char *out, const char *relative)
{
    char self[PATH_MAX];
    char path[PATH_MAX];

    TRY(find_self(self));
    TRY(hermes_path_join(path, dirname(self), relative));
    REQUIRE_ERRNO(realpath(path, out), "%s", path);
    return HERMES_OK;
}

static hermes_status find_part_of_provider(char *out, const char *relative)
{
    TRY_IN(find_beside_self(out, relative), "install Hermes's OpenSSL provider, which is missing");
    REQUIRE(!strpbrk(out, "\r\n"), HERMES_ERR_INVALID, "no configuration can name %s, which holds a line break", out);
    return HERMES_OK;
}

hermes_status find_module(char *out)
{
    return find_part_of_provider(out, MODULE_FROM_PROGRAMS);
}

hermes_status find_apache_loader(char *out)
{
    return find_part_of_provider(out, APACHE_LOADER_FROM_PROGRAMS);
}

hermes_status find_pkcs11_module(char *out)
{
    TRY_IN(find_beside_self(out, PKCS11_FROM_PROGRAMS), "install hermes-pkcs11, which is missing");
    return HERMES_OK;
}

hermes_status find_sharesd(char *out)
{
    TRY_IN(find_beside_self(out, "sharesd"), "install sharesd, which is missing");
    return HERMES_OK;
}

hermes_status find_adopt(char *out)
{
    TRY_IN(find_beside_self(out, ADOPT_FROM_PROGRAMS), "install Hermes again, since a part of it is missing");
    return HERMES_OK;
}

hermes_status find_postfix_guard(char *out)
{
    TRY_IN(find_beside_self(out, GUARD_FROM_PROGRAMS), "install Hermes's provider, whose postfix-guard is missing");
    return HERMES_OK;
}

hermes_status find_system_openssl_conf(char *out)
{
    return hermes_path_join(out, OPENSSL_info(OPENSSL_INFO_CONFIG_DIR), "openssl.cnf");
}
