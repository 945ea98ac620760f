/* The module as a guest: threads, fork, starting again, and the provider beside it. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "token_host.h"

enum {
    THREADS = 6,
    ROUNDS = 8
};

static atomic_uint successes, failures;
static atomic_bool stopping;

static CK_RV sign_and_check(CK_SESSION_HANDLE session, const struct test_key *key)
{
    CK_MECHANISM *mechanism = MECHANISM(key == &rsa ? CKM_SHA256_RSA_PKCS : CKM_ECDSA_SHA256);
    struct block signature;

    CK_TRY(token_sign(&signature, session, mechanism, key->private_half, block_of(TEXT, strlen(TEXT))));
    return original_verifies(key, signature, "SHA256", NO_OPTIONS) ? CKR_OK : CKR_SIGNATURE_INVALID;
}

static CK_RV sign_in_a_new_session(const struct test_key *key)
{
    CK_SESSION_HANDLE session;

    CK_TRY(token.module->C_OpenSession(0, CKF_SERIAL_SESSION, NULL, NULL, &session));
    CK_TRY(sign_and_check(session, key));
    successes++;
    return token.module->C_CloseSession(session);
}

static void *keep_signing(void *key)
{
    while (!stopping)
        failures += sign_in_a_new_session(key) != CKR_OK;
    return NULL;
}

static void *keep_signing_though_closed(void *key)
{
    while (!stopping) {
        CK_RV result = sign_in_a_new_session(key);

        failures += result != CKR_OK && result != CKR_SESSION_HANDLE_INVALID && result != CKR_CRYPTOKI_NOT_INITIALIZED;
    }
    return NULL;
}

/* Acts several times, each after the threads have got some more done. */
static void beside_threads(void *(*work)(void *), void (*act)(void))
{
    pthread_t threads[THREADS];

    successes = 0;
    failures = 0;
    stopping = false;
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, i == 0 ? &p256 : &rsa), 0);
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned goal = successes + THREADS; successes < goal && failures == 0;)
            usleep(1000);
        act();
    }
    stopping = true;
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(failures, 0);
}

static void sign_with_both_front_ends(void)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *provided = load_key(NULL, getenv("RSA_KEY_FILE"));
    struct block signature;

    assert_true(is_split(provided));
    assert_true(sign_text(&signature, provided, "SHA256", NO_OPTIONS, TEXT));
    assert_true(original_verifies(&rsa, signature, "SHA256", NO_OPTIONS));
    assert_done(sign_and_check(token.session, &p256));
}

TEST(threads_sign_beside_the_provider)
{
    beside_threads(keep_signing, sign_with_both_front_ends);
}

static void start_again(void)
{
    assert_done(token.module->C_CloseAllSessions(0));
    assert_done(token.module->C_Finalize(NULL));
    assert_done(token.module->C_Initialize(NULL));
}

/* The specification leaves this undefined, but programs do it as they exit. */
TEST(threads_outlive_closing_and_finalizing)
{
    beside_threads(keep_signing_though_closed, start_again);
}

static bool child_signs(bool initializes)
{
    if (initializes && (token.module->C_Initialize(NULL) != CKR_OK ||
                        token.module->C_Initialize(NULL) != CKR_CRYPTOKI_ALREADY_INITIALIZED))
        return false;
    return sign_and_check(token.session, &rsa) == CKR_OK && sign_in_a_new_session(&rsa) == CKR_OK &&
           token.module->C_Finalize(NULL) == CKR_OK;
}

static void fork_and_sign(void)
{
    static bool initializes;
    int status;

    initializes = !initializes;
    pid_t child = fork();
    if (child == 0) {
        setenv("HERMES_KEYS", "/nonexistent", true); /* as if it had given up root */
        _exit(!child_signs(initializes));
    }
    assert_done(sign_and_check(token.session, &p256));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(parent_and_child_both_go_on)
{
    for (unsigned round = 0; round < 4; round++)
        fork_and_sign();
}

static void *keep_opening_sessions(__attribute__((unused)) void *key)
{
    CK_SESSION_HANDLE session;

    for (; !stopping; successes++)
        failures += token.module->C_OpenSession(0, CKF_SERIAL_SESSION, NULL, NULL, &session) != CKR_OK ||
                    token.module->C_CloseSession(session) != CKR_OK;
    return NULL;
}

TEST(a_child_finds_no_lock_held)
{
    beside_threads(keep_opening_sessions, fork_and_sign);
}

TEST(starting_again_leaves_nothing_behind)
{
    size_t descriptors = entries_in("/proc/self/fd");
    size_t tasks = entries_in("/proc/self/task");

    for (unsigned round = 0; round < ROUNDS; round++) {
        assert_done(sign_in_a_new_session(round % 2 ? &rsa : &p256));
        assert_true(entries_in("/proc/self/fd") > descriptors);
        assert_int_equal(entries_in("/proc/self/task"), tasks);
        assert_done(IN_SESSION(C_SignInit, MECHANISM(CKM_ECDSA_SHA256), p256.private_half));
        assert_done(IN_SESSION(C_FindObjectsInit, NULL, 0));
        close_token(NULL);
        assert_int_equal(entries_in("/proc/self/fd"), descriptors);
        open_token(NULL);
    }
}

/* A library may finalize from its destructor, by when OpenSSL has cleaned up. */
static CK_FUNCTION_LIST *left_open;

__attribute__((destructor)) static void finalize_late(void)
{
    if (left_open && left_open->C_Finalize(NULL) != CKR_OK)
        abort();
}

TEST(finalizing_may_come_after_openssl_has_ended)
{
    assert_done(sign_in_a_new_session(&rsa));
    assert_done(sign_in_a_new_session(&p256));
    assert_done(IN_SESSION(C_SignInit, MECHANISM(CKM_ECDSA_SHA256), p256.private_half));
    left_open = TAKE(token.module);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TOKEN_TEST(threads_sign_beside_the_provider),     TOKEN_TEST(threads_outlive_closing_and_finalizing),
        TOKEN_TEST(parent_and_child_both_go_on),          TOKEN_TEST(a_child_finds_no_lock_held),
        TOKEN_TEST(starting_again_leaves_nothing_behind), TOKEN_TEST(finalizing_may_come_after_openssl_has_ended),
    };

    take_arguments(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
