/* Each call runs on a painted stack, as it would in an OpenSSL ASYNC job, to see how much it uses and what it leaves.
 */
#include <ucontext.h>

#include "operands.h"

enum {
    STACK_LIMIT = 8 * 1024,
    STACK_SIZE = 32 * 1024,
    PAINT = 0xa5,
    JOBS = 8,
    EXPONENT_BITS = 11
};

static size_t limbs;
static mp_limb_t n[MAX_LIMBS], base[MAX_LIMBS], results[JOBS][MAX_LIMBS], exponent;
static struct hermes_modulus *modulus;
static hermes_status status;
static unsigned char stack[STACK_SIZE];

static void set_up(void)
{
    hermes_modulus_free(modulus);
    status = hermes_modulus_new(&modulus, n, limbs);
}

static void power(void)
{
    status = hermes_modexp(modulus, results[0], base, &exponent, EXPONENT_BITS);
}

static void batch(void)
{
    static struct hermes_modexp_job jobs[JOBS];

    for (size_t i = 0; i < JOBS; i++)
        jobs[i] = (struct hermes_modexp_job){results[i], base, &exponent};
    status = hermes_modexp_batch(modulus, jobs, JOBS, EXPONENT_BITS);
}

static void product(void)
{
    static const mp_limb_t public_exponent = 5;

    status = hermes_modexp_product_var(modulus, results[0], &(struct hermes_power){base, &public_exponent, 1}, 1);
}

static void multiply(void)
{
    status = hermes_modmul(modulus, results[0], base, base);
}

static void (*const calls[])(void) = {set_up, power, batch, product, multiply};

static void choose_secrets(void)
{
    random_limbs(n, limbs);
    random_limbs(base, limbs);
    n[0] |= 1;
    base[limbs - 1] = n[limbs - 1] / 2;
    exponent = seeded_u32() % (1 << EXPONENT_BITS);
    set_up();
}

/* Returns the bytes used. */
static size_t run_on_painted_stack(void (*call)(void))
{
    static ucontext_t first_registers, job, caller;
    size_t untouched = 0;

    /* The call saves the registers that it is given, so every run is given the same. */
    if (!first_registers.uc_link) {
        assert_int_equal(getcontext(&first_registers), 0);
        first_registers.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        first_registers.uc_link = &caller;
    }
    job = first_registers;
    memset(stack, PAINT, sizeof stack);
    makecontext(&job, call, 0);
    assert_int_equal(swapcontext(&caller, &job), 0);
    assert_ok(status);
    while (stack[untouched] == PAINT)
        untouched++;
    return sizeof stack - untouched;
}

static void check_call(void (*call)(void))
{
    static unsigned char earlier[STACK_SIZE];

    /* After one run the memory pool has settled, and hands out the same addresses each time. */
    choose_secrets();
    run_on_painted_stack(call);
    choose_secrets();
    size_t used = run_on_painted_stack(call);
    require(used < STACK_LIMIT, "%zu bytes of stack at %zu limbs", used, limbs);
    memcpy(earlier, stack, sizeof stack);
    choose_secrets();
    run_on_painted_stack(call);
    for (size_t i = 0; i < sizeof stack; i++)
        require(stack[i] == earlier[i], "a secret is left %zu bytes deep, at %zu limbs", sizeof stack - i, limbs);
}

TEST(calls_use_little_stack_and_leave_nothing_that_depends_on_a_secret)
{
    const size_t limbs_per_vector = 6; /* rounded down, so that no width of a kernel is missed */

    for (limbs = MAX_LIMBS % limbs_per_vector; limbs <= MAX_LIMBS; limbs += limbs_per_vector) {
        for (size_t i = 0; i < COUNT_OF(calls); i++)
            check_call(calls[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_use_little_stack_and_leave_nothing_that_depends_on_a_secret)};

    return run_on_every_path(tests, COUNT_OF(tests));
}
