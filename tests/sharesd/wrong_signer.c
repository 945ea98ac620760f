/* Linked into a copy of sharesd, this lets a test see and spoil joint signing. Files are
 * $FAULT_FOLDER/$FAULT_NODE.NAME.
 *
 *   pairings  gets the secrets of each pairing, straight from where they lie: its zero seed, Delta, and all its seeds
 *   deviate   while it exists, round 2 is wrong
 *   jump      while it exists, the wall clock is a minute ahead */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "p256/pairing_secrets.h"
#include "p256/rounds.h"
#include "signing/freshness.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(pairing_confirm) __real_pairing_confirm, __wrap_pairing_confirm;
__typeof__(pairing_accept) __real_pairing_accept, __wrap_pairing_accept;
__typeof__(run_open) __real_run_open, __wrap_run_open;
__typeof__(clocks_read) __real_clocks_read, __wrap_clocks_read;

static int open_fault(const char *name, int flags)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s.%s", getenv("FAULT_FOLDER"), getenv("FAULT_NODE"), name);
    return open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool is_asked_to(const char *name)
{
    AUTO_CLOSE int fd = open_fault(name, O_RDONLY);

    return fd >= 0;
}

static hermes_status record(hermes_status status, struct pairing *const *made)
{
    TRY(status);

    struct pairing *pairing = *made;
    AUTO_CLOSE int fd = open_fault("pairings", O_WRONLY | O_APPEND | O_CREAT);
    struct iovec parts[] = {{pairing->zero_seed, sizeof pairing->zero_seed},
                            {&pairing->alice, sizeof pairing->alice},
                            {&pairing->bob, sizeof pairing->bob}};
    if (writev(fd, parts, COUNT_OF(parts)) < 0)
        abort();
    return HERMES_OK;
}

hermes_status __wrap_pairing_confirm(struct pairing **pairing, struct hermes_buffer *out, struct pairing_draft *draft,
                                     struct hermes_bytes answer)
{
    return record(__real_pairing_confirm(pairing, out, draft, answer), pairing);
}

hermes_status __wrap_pairing_accept(struct pairing **pairing, struct pairing_draft *draft,
                                    struct hermes_bytes confirmation)
{
    return record(__real_pairing_accept(pairing, draft, confirmation), pairing);
}

hermes_status __wrap_run_open(struct run *run, struct hermes_buffer round2[RUN_SLOTS])
{
    TRY(__real_run_open(run, round2));
    for (size_t i = 0; i < RUN_SLOTS; i++)
        if (round2[i].size >= RUN_ROUND2_SIZE && is_asked_to("deviate"))
            round2[i].data[round2[i].size - RUN_ROUND2_SIZE + offsetof(struct round2, opening.blind)] ^= 1;
    return HERMES_OK;
}

struct clock_reading __wrap_clocks_read(void)
{
    const int64_t minute_ms = 60000;
    struct clock_reading reading = __real_clocks_read();

    reading.wall_ms += is_asked_to("jump") ? minute_ms : 0;
    return reading;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
