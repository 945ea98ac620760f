#include "examine.h"

#include <limits.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include <hermes/cli.h>
#include <hermes/file.h>

#include "keyfile/public_key.h"

enum {
    /* The next file's turn comes after this long at the latest. It exceeds what busy nodes take to pair up and sign
     * with a P-256 key, or the files would pile up into a surge that fails real handshakes. */
    HEAD_START_NS = 250 * 1000 * 1000,
    NS_PER_SECOND = 1000 * 1000 * 1000,
};

DEFINE_AUTO(BIO, BIO_free)
DEFINE_AUTO(X509, X509_free)

/* NAME.key has NAME.crt and NAME.csr beside it. */
static int stem_size(const char *path)
{
    const char *dot = strrchr(basename(path), '.');

    return (int)(dot ? (size_t)(dot - path) : strlen(path));
}

static bool sibling(char out[PATH_MAX], const char *path, const char *ending)
{
    return snprintf(out, PATH_MAX, "%.*s.%s", stem_size(path), path, ending) < PATH_MAX;
}

static time_t seconds_of(const ASN1_TIME *time)
{
    struct tm parts;

    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

/* OpenSSL is given only the text from the first certificate on, since a credential may come before it. */
static bool take_certificate(struct examination *examination, const EVP_PKEY *key, const char *path)
{
    static const char begin[] = "-----BEGIN CERTIFICATE-----";
    AUTO_BUFFER struct hermes_buffer text = {.secret = true};

    if (hermes_file_read(path, KEY_FILE_MAX_SIZE, &text) != HERMES_OK || text.size == 0)
        return false;
    const uint8_t *start = memmem(text.data, text.size, begin, strlen(begin));
    AUTO(BIO_free) BIO *input = start ? BIO_new_mem_buf(start, (int)(text.data + text.size - start)) : NULL;
    AUTO(X509_free) X509 *certificate = input ? PEM_read_bio_X509(input, NULL, NULL, NULL) : NULL;
    bool fits = certificate && EVP_PKEY_eq(X509_get0_pubkey(certificate), key) == 1;

    ERR_clear_error();
    if (fits) {
        examination->valid_from = seconds_of(X509_get0_notBefore(certificate));
        examination->valid_until = seconds_of(X509_get0_notAfter(certificate));
    }
    return fits;
}

/* When hermes-renew.service last left that mark, or 0. */
static time_t mark_time(const char *state, const char *path, const char *mark)
{
    const char *name = basename(path);
    char mark_path[PATH_MAX];
    struct stat status;

    if (snprintf(mark_path, sizeof mark_path, "%s/renewal/%.*s/%s", state, stem_size(name), name, mark) >= PATH_MAX)
        return 0;
    return stat(mark_path, &status) == 0 ? status.st_mtime : 0;
}

static void examine_renewal(struct examination *examination, const char *state)
{
    const char *path = examination->path;
    char request[PATH_MAX];

    examination->is_renewed = sibling(request, path, "csr") && access(request, F_OK) == 0;
    examination->renewal_succeeded = mark_time(state, path, "succeeded");
    examination->renewal_fails = mark_time(state, path, "failed") != 0;
    examination->is_revoked = mark_time(state, path, "revoked") != 0;
}

static const char *cause_of_failure(const struct signing_test *test)
{
    if (test->key_is_deleted)
        return "the key has been deleted";
    for (size_t i = 0; !test->problem[0] && i < test->count; i++)
        if (test->nodes[i].status != HERMES_OK)
            return test->nodes[i].problem;
    return test->problem;
}

static hermes_status examine_key(struct examination *examination)
{
    const char *path = examination->path;
    AUTO(key_file_free) struct key_file *file = NULL;
    AUTO(EVP_PKEY_free) EVP_PKEY *key = NULL;
    char beside[PATH_MAX];

    TRY(key_file_read(&file, path));
    memcpy(examination->key, file->membership.roster->name, sizeof examination->key);
    TRY_IN(public_key_of(&key, &file->membership.roster->params), "%s", path);
    examination->has_certificate = take_certificate(examination, key, path) ||
                                   (sibling(beside, path, "crt") && take_certificate(examination, key, beside));
    TRY_IN(signing_test_run(&examination->test, file), "%s", path);
    REQUIRE(examination->test.can_sign, HERMES_ERR_UNREACHABLE, "%s cannot sign: %s", path,
            cause_of_failure(&examination->test));
    return HERMES_OK;
}

static void *examine_in_thread(void *examination)
{
    if (examine_key(examination) != HERMES_OK)
        cli_warn("%s", hermes_error_message());
    return NULL;
}

static bool ends_within_head_start(pthread_t thread)
{
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += HEAD_START_NS;
    until.tv_sec += until.tv_nsec / NS_PER_SECOND;
    until.tv_nsec %= NS_PER_SECOND;
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

hermes_status examine_all(struct examination *examinations, size_t count, const char *state)
{
    AUTO_FREE pthread_t *threads = calloc(count + 1, sizeof *threads);
    size_t started = 0;
    size_t running = 0;

    REQUIRE_MEMORY(threads);
    for (; started < count; started++) {
        examine_renewal(&examinations[started], state);
        if (pthread_create(&threads[running], NULL, examine_in_thread, &examinations[started]) != 0)
            break;
        running += !ends_within_head_start(threads[running]);
    }
    while (running > 0)
        pthread_join(threads[--running], NULL);
    REQUIRE(started == count, HERMES_ERR_SYSTEM, "cannot start a thread");
    return HERMES_OK;
}
