/* hermes config openssl
 *
 * The file includes the system's, and adds to the sections from which programs start. Of two settings the later one
 * counts, so whatever the system may overrule stands before the inclusion, and no name of the system's is used after
 * it. An edit of the system's file can then lock Hermes out, but Hermes cannot undo the edit. */
#include "snippets.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <hermes/cli.h>
#include <hermes/file.h>

#include "installation.h"
#include "openssl_policy.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    LARGEST_SYSTEM_FILE = 1 << 20
};

struct start {
    const char *setting;
    const char *section;
    bool is_ours; /* the system names no section */
    bool lacks_providers;
};

static struct start find_start(const CONF *system, const char *setting, const char *own_section)
{
    const char *section = policy_start(system, setting);

    return (struct start){setting, section ? section : own_section, !section, !policy_provider(system, setting, NULL)};
}

static void print_defaults(const struct start *starts, size_t count)
{
    puts("\n# The system's file may overrule all that stands before it.\n"
         "config_diagnostics = 1");
    for (size_t i = 0; i < count; i++)
        if (starts[i].is_ours)
            printf("%s = %s\n", starts[i].setting, starts[i].section);
    for (size_t i = 0; i < count; i++)
        printf("\n[%s]\nalg_section.hermes = hermes_algorithms\n", starts[i].section);
    puts("\n[hermes_algorithms]\n"
         "default_properties = ?provider!=hermes");
}

/* OpenSSL takes a byte order mark only in the first file that it opens, and elsewhere drops the whole configuration. */
static void print_system(const char *path, struct hermes_bytes text)
{
    size_t mark = strlen(BYTE_ORDER_MARK);

    puts("\n[default]");
    if (text.size < mark || memcmp(text.data, BYTE_ORDER_MARK, mark) != 0) {
        print_quoted(".include ", path);
        return;
    }
    cli_warn("OpenSSL cannot include %s, which begins with a byte order mark, so later edits will not apply", path);
    print_quoted("# A copy of ", path);
    printf("%.*s\n", (int)(text.size - mark), (const char *)text.data + mark);
}

/* OpenSSL falls back on its default provider only while no other is activated. */
static void print_providers(const struct start *starts, size_t count)
{
    puts("\n# Hermes comes after the system's providers, which so keep all other keys.");
    for (size_t i = 0; i < count; i++)
        printf("[%s]\n%sproviders.hermes = hermes_providers\n\n", starts[i].section,
               starts[i].lacks_providers ? "providers.hermes_fallback = hermes_fallback\n" : "");
    puts("[hermes_fallback]\n"
         "default = hermes_default_provider\n"
         "\n[hermes_default_provider]\n"
         "activate = 1\n"
         "\n[hermes_providers]\n"
         "hermes = hermes_provider\n");
}

hermes_status print_openssl_conf(const struct snippet_options *options)
{
    AUTO(NCONF_free) CONF *system = NULL;
    AUTO_BUFFER struct hermes_buffer system_text = {0};
    char module[PATH_MAX];
    char system_path[PATH_MAX];

    TRY(find_module(module));
    TRY(find_system_openssl_conf(system_path));
    TRY_IN(policy_read(&system, NULL, system_path), "the system's OpenSSL configuration %s", system_path);
    if (access(system_path, F_OK) == 0)
        TRY(hermes_file_read(system_path, LARGEST_SYSTEM_FILE, &system_text));
    if (policy_demands_fips(system, START_OF_MOST))
        cli_warn("%s demands FIPS algorithms, and this file keeps that; split keys cannot sign under it", system_path);

    const struct start starts[] = {find_start(system, START_OF_MOST, "hermes_init"),
                                   find_start(system, START_OF_NODE, "hermes_nodejs_init")};

    printf("# Lets OpenSSL programs use Hermes key files. Save it as %s, and name it in\n"
           "# OPENSSL_CONF. It adds to the system's configuration, and must not replace that file.\n",
           options->openssl_conf);
    print_defaults(starts, COUNT_OF(starts));
    print_system(system_path, hermes_buffer_bytes(&system_text));
    print_providers(starts, COUNT_OF(starts));
    print_quoted("[hermes_provider]\nmodule = ", module);
    printf("activate = 1\nlog = %s\n", options->log);
    if (options->deadline_ms)
        printf("deadline = %" PRIu64 "ms\n", options->deadline_ms);
    return HERMES_OK;
}
