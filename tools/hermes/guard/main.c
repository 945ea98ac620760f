/* postfix-guard: a policy service that has Postfix defer mail in clear text while one of its keys cannot sign.
 *
 * Postfix's master starts it as it does smtpd, since spawn(8) would not let it read a file that is for root alone.
 * It then does as smtpd does: loads OpenSSL's configuration and the keys, enters the chroot and gives up root. */
#include <errno.h>
#include <grp.h>
#include <openssl/conf.h>
#include <openssl/pem.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <sodium.h>
#include <string.h>
#include <sys/socket.h>
#include <syslog.h>
#include <time.h>

#include <hermes/cli.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "policy.h"
#include "watch.h"

enum {
    /* What the master hands to each of its daemons. It closes the first at a reload, and when it stops. */
    MASTER_FD = 5,
    LISTENER_FD = 6,

    /* Without its keys it soon makes way for a new process, which tries the files again. */
    KEYLESS_LIFE_MS = 10 * 1000,
    SHORTAGE_PAUSE_MS = 100,
};

DEFINE_AUTO(BIO, BIO_free)

/* The master puts options of its own before those of master.cf. */
static const char *attribute(char **words, const char *prefix)
{
    for (; *words; words++)
        if (strncmp(*words, prefix, strlen(prefix)) == 0)
            return *words + strlen(prefix);
    return NULL;
}

static hermes_status load_key(EVP_PKEY **out, const char *path, const char *openssl_conf)
{
    AUTO(BIO_free) BIO *file = BIO_new_file(path, "r");

    REQUIRE_ERRNO(file, "cannot open %s", path);
    *out = PEM_read_bio_PrivateKey(file, NULL, NULL, (void *)"");
    REQUIRE(*out, HERMES_ERR_INVALID, "OpenSSL cannot load %s with %s", path, openssl_conf);
    return HERMES_OK;
}

static hermes_status load_keys(struct watched_keys *out, char **words, const char *openssl_conf)
{
    REQUIRE(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) &&
                CONF_modules_load_file(openssl_conf, attribute(words, "tls_config_name="), 0) > 0,
            HERMES_ERR_INVALID, "OpenSSL cannot load %s", openssl_conf);

    size_t count = 0;
    for (; *words; words++) {
        const char *path = attribute((char *[]){*words, NULL}, "key=");

        if (!path)
            continue;
        REQUIRE(count < COUNT_OF(out->keys), HERMES_ERR_LIMIT, "Postfix serves only one key of each type");
        TRY(load_key(&out->keys[count++], path, openssl_conf));
    }
    out->count = count;
    return HERMES_OK;
}

/* The master runs its daemons in the queue directory. */
static hermes_status confine(const char *name)
{
    const struct passwd *user = getpwnam(name);

    REQUIRE(user && user->pw_uid != 0, HERMES_ERR_INVALID, "%s is no unprivileged user", name);
    REQUIRE_ERRNO(chroot(".") == 0 && chdir("/") == 0, "cannot enter the chroot");
    REQUIRE_ERRNO(setgroups(0, NULL) == 0 && setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0,
                  "cannot become user %s", name);
    return HERMES_OK;
}

static void *serve_connection(void *connection)
{
    policy_serve((int)(intptr_t)connection);
    return NULL;
}

/* A thread for each smtpd, so that encrypted mail never waits behind a trial of the key. */
static bool accept_connection(void)
{
    int connection = accept(LISTENER_FD, NULL, NULL);
    pthread_t thread;

    if (connection < 0)
        return false;
    if (pthread_create(&thread, NULL, serve_connection, (void *)(intptr_t)connection) != 0) {
        close(connection);
        return false;
    }
    pthread_detach(thread);
    return true;
}

static hermes_status serve_until(uint64_t end_ms)
{
    for (;;) {
        struct pollfd events[] = {{MASTER_FD, POLLIN}, {LISTENER_FD, POLLIN}};

        REQUIRE_ERRNO(poll(events, COUNT_OF(events), hermes_ms_until(end_ms)) >= 0 || errno == EINTR, "cannot wait");
        if (events[0].revents || hermes_now_ms() >= end_ms)
            return HERMES_OK;
        if (events[1].revents && !accept_connection())
            poll(NULL, 0, SHORTAGE_PAUSE_MS);
    }
}

static hermes_status guard(char **words)
{
    const char *user = attribute(words, "user=");
    const char *openssl_conf = attribute(words, "tls_config_file=");
    static struct watched_keys keys;
    int listens = 0;

    REQUIRE(user && attribute(words, "key=") && openssl_conf &&
                getsockopt(LISTENER_FD, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) == 0 &&
                listens,
            HERMES_ERR_INVALID, "Postfix starts this program, as 'hermes config postfix' arranges");
    REQUIRE(sodium_init() >= 0, HERMES_ERR_SYSTEM, "cannot start libsodium");
    cli_raise_descriptor_limit();
    if (load_keys(&keys, words, openssl_conf) != HERMES_OK)
        syslog(LOG_WARNING, "warning: %s", hermes_error_message());
    TRY(confine(user));
    TRY(watch_start(&keys));
    return serve_until(keys.count ? HERMES_NEVER : hermes_now_ms() + KEYLESS_LIFE_MS);
}

int main(int argc, char **argv)
{
    (void)argc;
    signal(SIGPIPE, SIG_IGN);
    tzset();
    openlog("postfix/hermes-guard", LOG_PID | LOG_NDELAY, LOG_MAIL);

    hermes_status status = guard(argv);
    if (status != HERMES_OK)
        syslog(LOG_ERR, "fatal: %s", hermes_error_message());
    _exit(cli_finish(status)); /* exit() would take OpenSSL apart under the other threads */
}
