/* What a provider may spend: its calls can run on the 32 KiB stack of an OpenSSL ASYNC job, below the host's frames. */
#include <ucontext.h>

#include <hermes/clock.h>
#include <keytype/unpad.h>

#include "fixture.h"
#include "seeded.h"

enum {
    STACK_BUDGET = 8 * 1024,
    PATTERN = 0x5c
};

static struct test_key *key;
static struct scheme *scheme;
static struct sharing *sharing;
static struct combiner *combiner;
static struct blinding *blinding;
static struct hashes hashes;
static uint8_t x[KEY_MAX_SIZE], y[KEY_MAX_SIZE];

static void start_decryption(void)
{
    assert_ok(scheme_new(&scheme, &key->params));
    rejection_ciphertext(y, &key->params);
    assert_ok(blinding_new(&blinding, x, scheme, HERMES_BYTES(y, key->params.size)));
    assert_ok(combiner_new(&combiner, scheme, x));
}

static void finish_decryption(void)
{
    size_t size;

    assert_ok(combiner_solve(combiner, y, HERMES_NEVER));
    assert_ok(blinding_remove(blinding, y, y));
    assert_ok(unpad_pkcs1(y, &size, &key->params, HERMES_BYTES(x, key->params.size), x));
    assert_ok(unpad_premaster(y, &key->params, 1, 0));
    assert_int_equal(unpad_oaep(y, &size, &key->params, &(struct oaep_params){HASH_SHA512, HASH_SHA512}, &hashes),
                     HERMES_ERR_VERIFY);
    combiner_free(combiner);
    blinding_free(blinding);
    scheme_release(scheme);
}

static void pad(void)
{
    struct operation operation = {OPERATION_PSS, HASH_SHA512, HASH_SHA512, HERMES_BYTES(y, DIGEST_MAX_SIZE)};

    assert_ok(operation_input(x, &operation, &key->params, &hashes));
}

static void assert_within_budget(void (*step)(void))
{
    static uint8_t stack[8 * STACK_BUDGET];
    static ucontext_t inside, outside;

    memset(stack, PATTERN, sizeof stack);
    assert_int_equal(getcontext(&inside), 0);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inside.uc_link = &outside;
    makecontext(&inside, step, 0);
    assert_int_equal(swapcontext(&outside, &inside), 0);

    size_t used = sizeof stack;
    while (stack[sizeof stack - used] == PATTERN)
        used--;
    print_message("%zu bytes of stack\n", used);
    assert_in_range(used, 1, STACK_BUDGET);
}

static void run_in_place(void (*step)(void))
{
    step();
}

static void run_all(void (*run)(void (*)(void)))
{
    uint8_t partial[KEY_MAX_SIZE];

    run(pad);
    run(start_decryption);
    foreach(index, sharing->shape.members)
    {
        struct combiner_reply reply = sharing_reply(sharing, index, x, partial);
        assert_ok(combiner_add(combiner, &reply));
    }
    run(finish_decryption);
}

TEST(the_client_uses_little_stack_with_the_largest_key)
{
    seed_randomness(1);
    key = key_load("rsa-8192", SHARING_THRESHOLD, INDEX_MAX);
    sharing = sharing_split(key, 0x80000001, 2);
    run_all(run_in_place); /* the dynamic linker's first calls are not ours to count */
    run_all(assert_within_budget);
    sharing_free(sharing);
    key_free(key);
    hashes_clear(&hashes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_client_uses_little_stack_with_the_largest_key)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
