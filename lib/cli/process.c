#include <hermes/cli.h>

#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <hermes/file.h>
#include <hermes/flow.h>

hermes_status cli_raise_limit(int resource)
{
    struct rlimit limit;

    REQUIRE_ERRNO(getrlimit(resource, &limit) == 0, "cannot read a resource limit");
    limit.rlim_cur = limit.rlim_max;
    REQUIRE_ERRNO(setrlimit(resource, &limit) == 0, "cannot raise a resource limit");
    return HERMES_OK;
}

void cli_raise_descriptor_limit(void)
{
    IGNORE(cli_raise_limit(RLIMIT_NOFILE)); /* whatever runs out of them says so */
}

unsigned cli_cpu_count(void)
{
    cpu_set_t allowed;

    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 1;
}

hermes_status cli_input_file(int *out, const char *what, struct hermes_bytes bytes)
{
    AUTO_CLOSE int file = memfd_create("input", MFD_CLOEXEC);

    REQUIRE_ERRNO(file >= 0, "cannot hold %s", what);
    TRY(hermes_file_write_all(file, what, bytes));
    REQUIRE_ERRNO(lseek(file, 0, SEEK_SET) == 0, "cannot hold %s", what);
    *out = file;
    file = -1;
    return HERMES_OK;
}

int cli_spawn(pid_t *pid, const char *program, char *const *words, int input, int output, bool detached)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t restored;

    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE); /* which cli_main ignores */
    if (detached)
        sigfillset(&restored);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes,
                             detached ? POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP : POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);

    int error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (error == 0)
        error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (error == 0)
        error = posix_spawnp(pid, program, &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}
