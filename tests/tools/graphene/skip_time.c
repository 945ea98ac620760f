/* Preloaded into a program. SKIPPED_FILE holds two 64-bit counts of seconds, which may change while it runs: those that
 * the machine has spent suspended, and those that have passed awake. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now)
{
    static int file = -1;
    const char *path = getenv("SKIPPED_FILE");
    struct {
        int64_t suspended, awake;
    } skipped;

    if (file < 0 && path)
        file = open(path, O_RDONLY | O_CLOEXEC);
    if (pread(file, &skipped, sizeof skipped, 0) != sizeof skipped || syscall(SYS_clock_gettime, clock, now) != 0)
        return -1;
    if (clock == CLOCK_BOOTTIME)
        now->tv_sec += skipped.suspended + skipped.awake;
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE)
        now->tv_sec += skipped.awake;
    return 0;
}
