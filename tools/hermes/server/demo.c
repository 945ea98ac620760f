/* hermes demo: the commands that an administrator would type, run on loopback. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

#include "admin/options.h"
#include "installation.h"
#include "sandbox.h"
#include "server_commands.h"

#define APACHE "/usr/sbin/apache2"
#define APACHE_MODULES "/usr/lib/apache2/modules"
#define PAGE "Hello from Apache"
#define OUTPUT "output.txt"

enum {
    NODES = 3,
    OPTION_KEEP = 256,
    OPTION_TYPE,
};

struct demo_options {
    bool keep;
    enum key_type type;
};

struct demo_node {
    const char *name;
    const char *log;
    char endpoint[ENDPOINT_SIZE];
    pid_t process;
};

struct demo {
    enum key_type type;
    struct sandbox sandbox;
    char hermes[PATH_MAX];
    char sharesd[PATH_MAX];
    struct demo_node nodes[NODES];
    char site[ENDPOINT_SIZE];
    char url[sizeof "https:///" + ENDPOINT_SIZE];
};

static hermes_status find_programs(struct demo *demo)
{
    TRY(find_self(demo->hermes));
    TRY(find_sharesd(demo->sharesd));
    REQUIRE(access(APACHE, X_OK) == 0, HERMES_ERR_NOT_FOUND,
            "the demo needs Apache: apt-get install apache2-bin, which starts no service");
    return HERMES_OK;
}

static hermes_status start_node(struct demo *demo, struct demo_node *node)
{
    return sandbox_start(&node->process, &demo->sandbox, node->log, node->endpoint,
                         WORDS(demo->sharesd, "run", "--state", node->name));
}

static hermes_status add_node(struct demo *demo, struct demo_node *node, const char *cluster_token)
{
    AUTO_BUFFER struct hermes_buffer token = {0};

    TRY(sandbox_endpoint(node->endpoint));
    TRY(sandbox_run(OUTPUT, WORDS(demo->sharesd, "init", "--state", node->name, "--listen", node->endpoint, "--admin",
                                  cluster_token)));
    TRY(sandbox_read(&token, OUTPUT));
    TRY(start_node(demo, node));
    return sandbox_run(OUTPUT, WORDS(demo->hermes, "node", "add", node->name, node->endpoint, (char *)token.data));
}

static hermes_status start_cluster(struct demo *demo)
{
    AUTO_BUFFER struct hermes_buffer token = {0};

    puts("1. Start three nodes. In real use, each has a machine of its own.");
    REQUIRE_ERRNO(setenv("HERMES_HOME", "admin", true) == 0 && unsetenv("OPENSSL_CONF") == 0, "cannot set a variable");
    TRY(sandbox_run(OUTPUT, WORDS(demo->hermes, "init", "--no-passphrase")));
    TRY(sandbox_read(&token, OUTPUT));
    for (struct demo_node *node = demo->nodes; node < demo->nodes + NODES; node++) {
        TRY(add_node(demo, node, (char *)token.data));
        printf("     %s is at %s\n", node->name, node->endpoint);
    }
    return HERMES_OK;
}

static hermes_status make_key(const struct demo *demo)
{
    const char *type = key_type_name(demo->type);

    printf("2. %s. Any two nodes can sign together; none holds the key.\n",
           demo->type == KEY_RSA ? "Make an RSA key and split it" : "Have the nodes make a P-256 key");
    printf("     $ hermes keygen --name web --threshold 2 --type %s\n", type);
    TRY(sandbox_run(OUTPUT, WORDS(demo->hermes, "keygen", "--name", "web", "--threshold", "2", "--type", type)));
    puts("     $ hermes grant web apache --out web.key");
    return sandbox_run(OUTPUT, WORDS(demo->hermes, "grant", "web", "apache", "--out", "web.key"));
}

/* The key file signs only handshakes, so the request is the admin's. A throw-away CA stands in for a real one. */
static hermes_status make_certificate(const struct demo *demo)
{
    puts("     $ hermes csr --name web --domain localhost 127.0.0.1    # for a CA of the demo's own");
    TRY(sandbox_run("web.csr", WORDS(demo->hermes, "csr", "--name", "web", "--domain", "localhost", "127.0.0.1")));
    TRY(sandbox_run("ca.crt", WORDS("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-noenc",
                                    "-keyout", "ca.key", "-subj", "/CN=Hermes demo CA")));
    return sandbox_run("web.crt", WORDS("openssl", "x509", "-req", "-in", "web.csr", "-copy_extensions", "copy", "-CA",
                                        "ca.crt", "-CAkey", "ca.key"));
}

/* The page is in the configuration, so Apache's unprivileged processes need no way into the folder. */
static hermes_status configure_apache(const struct demo *demo)
{
    AUTO_BUFFER struct hermes_buffer text = {0};

    hermes_write_format(&text,
                        "LoadModule mpm_event_module " APACHE_MODULES "/mod_mpm_event.so\n"
                        "LoadModule alias_module " APACHE_MODULES "/mod_alias.so\n"
                        "LoadModule authz_core_module " APACHE_MODULES "/mod_authz_core.so\n"
                        "LoadModule ssl_module " APACHE_MODULES "/mod_ssl.so\n"
                        "DefaultRuntimeDir .\n"
                        "PidFile apache.pid\n"
                        "ErrorLog apache.log\n"
                        "User www-data\n"
                        "Group www-data\n"
                        "ServerName localhost\n"
                        "Listen %s\n"
                        "Redirect 200 /\n"
                        "ErrorDocument 200 \"" PAGE "\"\n"
                        "SSLEngine on\n"
                        "SSLCertificateFile web.crt\n"
                        "SSLCertificateKeyFile web.key\n",
                        demo->site);
    TRY(hermes_buffer_status(&text));
    return hermes_file_create("apache.conf", hermes_buffer_bytes(&text), S_IRUSR | S_IWUSR);
}

static hermes_status start_apache(struct demo *demo)
{
    pid_t process;

    puts("3. Start unmodified Apache. Its key file, web.key, only says whom to ask.");
    TRY(sandbox_run("openssl.cnf", WORDS(demo->hermes, "config", "openssl")));
    TRY(sandbox_endpoint(demo->site));
    snprintf(demo->url, sizeof demo->url, "https://%s/", demo->site);
    TRY(configure_apache(demo));
    return sandbox_start(&process, &demo->sandbox, "apache.log", demo->site,
                         WORDS("env", "OPENSSL_CONF=openssl.cnf", APACHE, "-d", demo->sandbox.folder, "-f",
                               "apache.conf", "-DFOREGROUND"));
}

static hermes_status fetch_page(const struct demo *demo)
{
    AUTO_BUFFER struct hermes_buffer page = {0};

    printf("     $ curl --cacert ca.crt %s\n", demo->url);
    TRY(sandbox_run(OUTPUT, WORDS("curl", "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*",
                                  "--cacert", "ca.crt", demo->url)));
    TRY(sandbox_read(&page, OUTPUT));
    REQUIRE(strcmp((char *)page.data, PAGE) == 0, HERMES_ERR_VERIFY, "Apache sent another page: %s", (char *)page.data);
    printf("     %s\n", (char *)page.data);
    return HERMES_OK;
}

static hermes_status perform(struct demo *demo)
{
    TRY(find_programs(demo));
    TRY(sandbox_open(&demo->sandbox));
    TRY(start_cluster(demo));
    TRY(make_key(demo));
    TRY(make_certificate(demo));
    TRY(start_apache(demo));
    puts("4. Fetch a page. curl verifies the certificate, and the signature that the nodes make.");
    TRY(fetch_page(demo));
    printf("5. Stop %s, and fetch it again. The other two are enough.\n", demo->nodes[0].name);
    sandbox_stop(&demo->sandbox, demo->nodes[0].process);
    return fetch_page(demo);
}

static void print_command(const char *before, const char *path, const char *after)
{
    printf("  %s'", before);
    for (; *path; path++)
        printf(*path == '\'' ? "%c\\''" : "%c", *path);
    printf("'%s\n", after);
}

static void print_things_to_try(const struct demo *demo)
{
    printf("\nIt is all still running, with %s back again. Try:\n", demo->nodes[0].name);
    print_command("cd ", demo->sandbox.folder, "");
    printf("  curl --cacert ca.crt %s\n", demo->url);
    print_command("", demo->hermes, " status --home admin");
    print_command("", demo->hermes, " doctor web.key --openssl-conf openssl.cnf --certificate web.crt");
    for (const struct demo_node *node = demo->nodes; node < demo->nodes + NODES; node++)
        printf("  kill -STOP %d    # freezes %s; -CONT thaws it\n", node->process, node->name);
    printf("To stop it and remove the folder:\n  kill %d\n", getpid());
}

/* Lets the command return, by writing to `ready`, and stays behind to clean up. */
static hermes_status linger(struct demo *demo, int ready)
{
    AUTO_CLOSE int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);

    TRY(start_node(demo, &demo->nodes[0]));
    print_things_to_try(demo);
    REQUIRE_ERRNO(setsid() > 0 && dup2(nowhere, STDIN_FILENO) >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0 &&
                      dup2(nowhere, STDERR_FILENO) >= 0 && write(ready, "", 1) == 1,
                  "cannot go into the background");
    sandbox_wait_for_signal();
    return HERMES_OK;
}

/* `ready` is -1 unless the demo is to be kept. */
static int run_demo(enum key_type type, int ready)
{
    struct demo demo = {.type = type,
                        .nodes = {{"node1", "node1.log"}, {"node2", "node2.log"}, {"node3", "node3.log"}}};

    setlinebuf(stdout);
    hermes_status status = perform(&demo);
    if (status == HERMES_OK && ready >= 0)
        status = linger(&demo, ready);
    sandbox_close(&demo.sandbox);
    if (status == HERMES_OK)
        puts("\nAll is stopped and removed. 'hermes demo --keep' leaves it running to play with.");
    return cli_finish(status);
}

static int run_demo_in_background(enum key_type type)
{
    int ends[2];
    char sign;
    pid_t keeper = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (keeper < 0)
        return cli_finish(FAIL_ERRNO("cannot start a process"));
    close(ends[keeper == 0 ? 0 : 1]);
    if (keeper == 0)
        return run_demo(type, ends[1]);
    return read(ends[0], &sign, 1) == 1 ? CLI_SUCCESS : CLI_FAILURE;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct demo_options *options = state->input;

    if (key == OPTION_KEEP)
        options->keep = true;
    else if (key == OPTION_TYPE)
        options->type = option_key_type(state, argument);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int command_demo(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"keep", OPTION_KEEP, NULL, 0, "leave it running in the background, and print what to try"},
        {"type", OPTION_TYPE, "TYPE", 0, "of the key: rsa (default) or p256"},
        {NULL},
    };
    static const struct argp parser = {
        options, parse_option, NULL,
        "Starts three nodes and Apache on loopback, fetches a page with a split key, stops a node, and fetches it "
        "again.\v"
        "It needs the packages apache2-bin, curl and openssl, but not root. It works in a temporary folder, which it "
        "removes."};
    struct demo_options chosen = {.type = KEY_RSA};

    if (argp_parse(&parser, argc, argv, 0, NULL, &chosen) != 0)
        return CLI_USAGE;
    return chosen.keep ? run_demo_in_background(chosen.type) : run_demo(chosen.type, -1);
}
