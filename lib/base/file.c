#include <hermes/file.h>

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <hermes/flow.h>

enum {
    READ_STEP = 4096
};

hermes_status hermes_file_read(const char *path, size_t limit, struct hermes_buffer *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;

    REQUIRE(fd >= 0 || errno != ENOENT, HERMES_ERR_NOT_FOUND, "%s does not exist", path);
    REQUIRE_ERRNO(fd >= 0 && fstat(fd, &info) == 0, "cannot open %s", path);

    /* The size refuses a large file at once; the count covers pipes, which have none. */
    size_t start = out->size;
    while ((uint64_t)info.st_size <= limit && out->size - start <= limit) {
        uint8_t *space = hermes_write_space(out, READ_STEP);
        REQUIRE_MEMORY(space);
        ssize_t got = read(fd, space, READ_STEP);
        hermes_buffer_truncate(out, out->size - READ_STEP + (got > 0 ? (size_t)got : 0));
        REQUIRE_ERRNO(got >= 0 || errno == EINTR, "cannot read %s", path);
        if (got == 0)
            return HERMES_OK;
    }
    return FAIL(HERMES_ERR_LIMIT, "%s is larger than the limit of %zu bytes", path, limit);
}

hermes_status hermes_file_write_all(int fd, const char *path, struct hermes_bytes contents)
{
    for (size_t done = 0; done < contents.size;) {
        ssize_t written = write(fd, contents.data + done, contents.size - done);
        REQUIRE_ERRNO(written >= 0 || errno == EINTR, "cannot write %s", path);
        done += written > 0 ? (size_t)written : 0;
    }
    return HERMES_OK;
}

hermes_status hermes_file_sync_parent(const char *path)
{
    AUTO_FREE char *copy = strdup(path);
    REQUIRE_MEMORY(copy);

    AUTO_CLOSE int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE_ERRNO(fd >= 0 && fsync(fd) == 0, "cannot sync the folder of %s", path);
    return HERMES_OK;
}

/* NFS cannot rename on a condition, and FAT has no links. */
static int rename_exclusively(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EINVAL && link(from, to) == 0 ? unlink(from) : -1;
}

static hermes_status place(const char *from, const char *path, bool exclusive)
{
    int placed = exclusive ? rename_exclusively(from, path) : rename(from, path);

    REQUIRE(placed == 0 || errno != EEXIST, HERMES_ERR_EXISTS, "%s already exists", path);
    REQUIRE_ERRNO(placed == 0, "cannot write %s", path);
    return HERMES_OK;
}

hermes_status hermes_file_rename(const char *from, const char *to)
{
    TRY(place(from, to, true));
    return hermes_file_sync_parent(to);
}

struct placement {
    mode_t mode;
    const struct stat *owner; /* NULL: the caller */
    bool exclusive;
};

static hermes_status fill_and_place(int fd, const char *temporary, const char *path, struct hermes_bytes contents,
                                    struct placement how)
{
    TRY(hermes_file_write_all(fd, path, contents));
    REQUIRE_ERRNO(!how.owner || fchown(fd, how.owner->st_uid, how.owner->st_gid) == 0, "cannot keep the owner of %s",
                  path);
    REQUIRE_ERRNO(fchmod(fd, how.mode) == 0 && fsync(fd) == 0, "cannot write %s", path);
    return place(temporary, path, how.exclusive);
}

static hermes_status write_durably(const char *path, struct hermes_bytes contents, struct placement how)
{
    char temporary[PATH_MAX];

    REQUIRE(snprintf(temporary, sizeof temporary, "%s.tmp-XXXXXX", path) < PATH_MAX, HERMES_ERR_LIMIT,
            "the path is too long");
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    REQUIRE_ERRNO(fd >= 0, "cannot write %s", path);

    hermes_status status = fill_and_place(fd, temporary, path, contents, how);
    if (status != HERMES_OK)
        unlink(temporary);
    TRY(status);
    return hermes_file_sync_parent(path);
}

hermes_status hermes_file_replace(const char *path, struct hermes_bytes contents, mode_t mode)
{
    return write_durably(path, contents, (struct placement){.mode = mode});
}

hermes_status hermes_file_create(const char *path, struct hermes_bytes contents, mode_t mode)
{
    return write_durably(path, contents, (struct placement){.mode = mode, .exclusive = true});
}

hermes_status hermes_file_rewrite(const char *path, struct hermes_bytes contents)
{
    AUTO_FREE char *target = realpath(path, NULL);
    struct stat info;

    REQUIRE_ERRNO(target && stat(target, &info) == 0, "cannot open %s", path);
    return write_durably(target, contents, (struct placement){.mode = info.st_mode & ACCESSPERMS, .owner = &info});
}

hermes_status hermes_folder_create(const char *path)
{
    if (mkdir(path, S_IRWXU) == 0)
        return hermes_file_sync_parent(path);

    struct stat info;
    REQUIRE_ERRNO(errno == EEXIST && stat(path, &info) == 0, "cannot create the folder %s", path);
    REQUIRE(S_ISDIR(info.st_mode), HERMES_ERR_EXISTS, "%s exists and is not a folder", path);
    return HERMES_OK;
}

hermes_status hermes_path_join(char *out, const char *folder, const char *name)
{
    REQUIRE(snprintf(out, PATH_MAX, "%s/%s", folder, name) < PATH_MAX, HERMES_ERR_LIMIT, "the path is too long");
    return HERMES_OK;
}
